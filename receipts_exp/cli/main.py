"""The `receipts` command. It imports only what the chosen subcommand needs, so `--help` is quick."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NoReturn

from receipts_exp.cli.arguments import parse
from receipts_exp.console import say, showing_progress
from receipts_exp.errors import Interrupted, ReceiptsError, system_cure
from receipts_exp.secrets import remember_environment


def execute(argv: Sequence[str]) -> int:
    """Run a command, and give its exit code."""
    try:
        args: argparse.Namespace = parse(argv)
        from receipts_exp.page import views_from

        remember_environment()
        with views_from(getattr(args, "config_dir", None)), showing_progress():
            resolve_name(f"receipts_exp.cli.{args.handler}")(args)
        sys.stdout.flush()
    except ReceiptsError as error:
        say(f"{'Error: ' if error.exit_code in (2, 4) else ''}{error}")
        return error.exit_code
    except KeyboardInterrupt:
        say("Interrupted.")
        return Interrupted.exit_code
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        say(f"Error: {error}. {system_cure(error)}")
        return ReceiptsError.exit_code
    except MemoryError:
        say("Error: No memory is left. Free some, or lower `concurrency`, then run the same command again.")
        return ReceiptsError.exit_code
    return 0


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a file gets UTF-8 in any locale
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    gc.set_threshold(50_000)  # imports and journals make many objects and little garbage
    code = execute(sys.argv[1:])
    gc.freeze()  # spares Python a last collection of them as it exits
    sys.exit(code)
