"""What `experiment_config.<id>.yaml` holds: the resolved settings, and the code that ran them."""

import contextlib
import json
import subprocess
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from typing import Any

from receipts_exp.cli.experiment import masked
from receipts_exp.cli.presets import PACKAGE
from receipts_exp.conversation.redaction import redact
from receipts_exp.secrets import scrub
from receipts_exp.version import __version__

_PERSONAL = ("path", "giver", "recipient", "chat")


def stored_config(values: Mapping[str, Any], choices: Mapping[str, str | None]) -> dict[str, Any]:
    """With no secret, email address or phone number."""
    chosen = {group: option for group, option in choices.items() if option and not group.startswith("hydra")}
    return {
        **_cleaned(masked(values)),
        "choices": chosen,
        "package_version": __version__,
        "git_commit": _commit(),
    }


def _cleaned(values: dict[str, Any]) -> dict[str, Any]:
    def clean(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return _cleaned(value)
        if key in _PERSONAL and value is not None:
            return redact(str(value))
        return scrub(value) if key.endswith(("url", "uri")) and isinstance(value, str) else value

    return {key: clean(str(key), value) for key, value in values.items()}


@cache
def _commit() -> str | None:
    """Of the checkout that the package runs from, or that pip installed it from."""
    if (PACKAGE.parent / ".git").exists():
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            describe = "git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"
            return subprocess.check_output(
                describe, cwd=PACKAGE, text=True, stderr=subprocess.DEVNULL
            ).strip()
    with contextlib.suppress(metadata.PackageNotFoundError, KeyError):
        origin = json.loads(metadata.distribution("receipts-exp").read_text("direct_url.json") or "{}")
        return str(origin["vcs_info"]["commit_id"])
    return None
