"""Writes that a crash, a full disk or a renamed folder cannot leave half done, and the locks around them."""

import contextlib
import fcntl
import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

from receipts_exp.errors import StorageError, system_cure


@contextlib.contextmanager
def _explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot {verb} {path}: {error.strerror or error}. {system_cure(error)}"
        ) from error


def reading(path: Path) -> contextlib.AbstractContextManager[None]:
    """Turn the system's refusal to read into an expected error."""
    return _explained("read", path)


def writing(path: Path) -> contextlib.AbstractContextManager[None]:
    """Turn the system's refusal to write into an expected error."""
    return _explained("write", path)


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


def append_line(path: Path, line: bytes, *, durable: bool, kept: "KeptFile | None" = None) -> int:
    """Add a line, whole or not at all, and give its offset. The caller holds the folder's lock."""
    with writing(path), open(kept.descriptor() if kept else path, "ab", 0, closefd=not kept) as file:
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


class KeptFile:
    """A file that stays open, so it can be written after its folder is renamed or no more files will open."""

    def __init__(self, folder: Path, name: str, *, create: bool = False) -> None:
        self._name, self._flags = name, os.O_RDWR | os.O_APPEND | (os.O_CREAT if create else 0)
        self._folder = self._keep(os.open(folder, os.O_RDONLY))
        self._file = self._open()

    def descriptor(self) -> int:
        """If another file has taken this one's name, as when an editor saves it, that one is opened."""
        with contextlib.suppress(FileNotFoundError):
            if not os.path.samestat(self.stat(), os.fstat(self._file)):
                self._file = self._open()
        return self._file

    def stat(self) -> os.stat_result:
        return os.stat(self._name, dir_fd=self._folder)

    def is_in(self, folder: Path) -> bool:
        try:
            return os.path.samestat(folder.stat(), os.fstat(self._folder))
        except OSError:
            return False

    def _open(self) -> int:
        return self._keep(os.open(self._name, self._flags, 0o666, dir_fd=self._folder))

    def _keep(self, descriptor: int) -> int:
        weakref.finalize(self, os.close, descriptor)
        return descriptor


class Locks:
    """Operating-system locks, which end with their process however it dies."""

    def __init__(self, run_folder: Path) -> None:
        self._run_folder, self._folder = run_folder, run_folder / "locks"
        self._kept: KeptFile | None = None
        self._threads = threading.RLock()
        self._is_held = False
        self.process = os.urandom(6).hex()

    @contextlib.contextmanager
    def folder(self, *, even_if_moved: bool = False) -> Iterator[None]:
        """Hold the lock that every writer takes. It may be nested."""
        with self._threads:
            if self._is_held:
                yield
                return
            if not even_if_moved:
                self.check_in_place()
            with writing(self._folder):
                file = self._kept or self._open()
                fcntl.flock(descriptor := file.descriptor(), fcntl.LOCK_EX)
            self._is_held = True
            try:
                yield
            finally:
                self._is_held = False
                fcntl.flock(descriptor, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def alive(self) -> Iterator[None]:
        """While this is held, other processes treat this one's open reservations as calls in flight."""
        path = self._folder / f"{self.process}.lock"
        with contextlib.ExitStack() as opened:
            with writing(path):
                self._kept = self._open()
                fcntl.flock(opened.enter_context(path.open("wb")), fcntl.LOCK_EX)
            try:
                yield
            finally:
                if self._kept and self._kept.is_in(self._run_folder):  # else later writes must be refused too
                    self._kept = None
                with contextlib.suppress(OSError):
                    path.unlink()

    @contextlib.contextmanager
    def working_on(self, groups: Iterable[str]) -> Iterator[None]:
        """Within this, `at_work` gives these groups, in any process."""
        sitting = Locks(self._run_folder)
        listing = self._folder / f"{sitting.process}.groups"
        with sitting.alive():
            replace_file(listing, " ".join(groups))
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    listing.unlink()

    def at_work(self) -> dict[str, float]:
        """The ids of the groups that a living command is running, each with the time when it began."""
        found: dict[str, float] = {}
        for listing in self._folder.glob("*.groups"):
            with contextlib.suppress(OSError):  # the command has just ended
                if self.is_alive(listing.stem):
                    found |= dict.fromkeys(listing.read_text().split(), listing.stat().st_mtime)
        return found

    def is_alive(self, process: str) -> bool:
        path = self._folder / f"{process}.lock"
        if not process.isalnum():
            return False
        with reading(path):
            try:
                with path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            except FileNotFoundError:
                pass
        return False

    def check_in_place(self) -> None:
        """Raise if the run folder has left its path since `alive` began."""
        if self._kept is None or self._kept.is_in(self._run_folder):
            return
        new = next(filter(self._kept.is_in, self._run_folder.absolute().parent.glob("*")), None)
        if new is None:
            raise StorageError(
                f"{self._run_folder} was moved or deleted during the run, which has stopped. If it was "
                "moved within its disk, it holds every reply: go on with `output_dir` set to its new place."
            )
        raise StorageError(
            f"{self._run_folder} was renamed to {new.name} during the run, which has stopped. It holds every "
            f"reply. To go on, add output_dir={self._run_folder.parent / new.name} to the same command."
        )

    def _open(self) -> KeptFile:
        self.check_in_place()
        self._folder.mkdir(exist_ok=True)
        return KeptFile(self._run_folder, "locks/folder.lock", create=True)
