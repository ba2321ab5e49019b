"""Progress, warnings and errors, which go to stderr."""

import contextlib
import sys

from receipts_exp.inert import printable
from receipts_exp.secrets import mask


def say(text: str) -> None:
    with contextlib.suppress(OSError):  # a closed terminal must not cost a reply
        print(printable(mask(text)), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"Warning: {text}")
