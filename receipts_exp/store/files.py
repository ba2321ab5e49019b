"""Writes that a crash or a full disk cannot leave half done."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from receipts_exp.errors import StorageError


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write into an expected error."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Make room on the disk or allow writing there, then run the same command again."
        ) from error


def replace_file(path: Path, content: str | Iterable[bytes]) -> None:
    """Write a whole file. A reader sees the old one or the new one."""
    part = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with part.open("wb") as file:
                file.writelines([content.encode(errors="replace")] if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            part.replace(path)
        finally:
            part.unlink(missing_ok=True)


def append_line(path: Path, line: bytes, *, durable: bool) -> int:
    """Add a line, whole or not at all, and give its offset. Hold the folder's lock."""
    with writing(path), path.open("ab", buffering=0) as file:
        start = file.seek(0, os.SEEK_END)
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[file.write(rest) :]
            if durable:
                os.fsync(file.fileno())
        except OSError:
            with contextlib.suppress(OSError):  # else the next writer finds a torn tail, and repairs it
                file.truncate(start)
            raise
        return start
