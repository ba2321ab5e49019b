"""Record a command's cap and arguments, so that a dataset card can say how the run was made."""

import re
import time
from collections.abc import Collection, Iterator

from receipts_exp.config.overrides import decoded, key_of
from receipts_exp.conversation.redaction import redact
from receipts_exp.experiment.batch import Batch
from receipts_exp.secrets import MASK, scrub
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.sittings import Sitting, write_sitting
from receipts_exp.version import __version__

_OF_THIS_MACHINE = {"name", "runs_dir", "output_dir", "data_dir", "tracking", "hydra", "show_samples", "cap"}
"""Top-level keys that a reader would set in their own way. The cap is recorded apart."""
_PRIVATE = ("path", "_dir", "_file", "headers")


def record_sitting(batch: Batch, folder: RunFolder) -> None:
    sitting = Sitting(
        process=folder.locks.process,
        started=time.time(),
        cap=batch.cap,
        arguments=tuple(_arguments(batch)),
        samples={group.id: len(group.planned) for group in batch.groups},
        has_launcher=batch.has_launcher,
        version=__version__,
    )
    write_sitting(folder, sitting)


def _arguments(batch: Batch) -> Iterator[str]:
    composer = batch.composer
    if batch.multirun:
        yield "-m"
    for flag, folder in (("--config-dir", composer.config_dir), ("--config-path", composer.config_path)):
        yield from (flag, MASK) if folder else ()
    yield from ("--config-name", composer.name) if composer.name != "config" else ()
    for word in batch.words:
        is_local = key_of(word).replace("/", ".").partition(".")[0] in _OF_THIS_MACHINE
        if not is_local or key_of(word).startswith("hydra.sweeper"):
            yield publishable(word, composer.keys.personal)


def publishable(word: str, personal: Collection[str]) -> str:
    """A KEY=VALUE word with no path, header, credential, email address or phone number in it."""
    key, equals, value = decoded(word).partition("=")
    is_mapping = value.lstrip().startswith("{")  # which may hold any of these under a key of its own
    keys = [*key_of(key).split("."), *(re.findall(r"(\w+)\s*:", value) if is_mapping else ())]
    if equals and any(each.endswith(_PRIVATE) for each in keys):
        return f"{key}={MASK}"
    value = scrub(value)
    is_number = key_of(key) not in personal and not value.strip("0123456789.,-e")  # a seed is no phone number
    return key + equals + (value if is_number or key.endswith(("url", "uri")) else redact(value))
