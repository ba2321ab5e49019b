"""The folder's lock, and each process's proof that it is alive."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from receipts_exp.store.files import writing


class Locks:
    """Operating-system locks, which end with their process however it dies."""

    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder / "locks"
        self._lock = FileLock(self._folder / "folder.lock")
        self.process = os.urandom(6).hex()

    @contextlib.contextmanager
    def folder(self) -> Iterator[None]:
        """Be the only writer. It may be nested."""
        with writing(self._folder):
            self._lock.acquire(poll_interval=0.002)
        try:
            yield
        finally:
            self._lock.release()

    @contextlib.contextmanager
    def alive(self) -> Iterator[None]:
        """Within this, other processes take this one's reservations as in flight."""
        path = self._folder / f"{self.process}.lock"
        lock = FileLock(path)
        with writing(path):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
            with contextlib.suppress(OSError):
                path.unlink()

    def is_alive(self, process: str) -> bool:
        path = self._folder / f"{process}.lock"
        if not process.isalnum() or not path.exists():
            return False
        try:
            with FileLock(path, blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # a folder that can only be read has no writer
            return False
