"""Stable hashes. Stored replies are found by these, so their form must never change."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path


@lru_cache(maxsize=8)
def digest(text: str) -> str:
    """A hash of a text. It is cached, since a group's prompts share one long prefix."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def fingerprint(parts: Mapping[str, object]) -> str:
    """A short hash of settings. Unset ones are left out, so adding a setting changes no old hash."""
    given = {key: value for key, value in parts.items() if value is not None}
    return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:12]


@cache
def package_code() -> str:
    """A hash of this package's source."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]
