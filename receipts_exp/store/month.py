"""What all the runs in a `runs_dir` have spent in this calendar month, in UTC, as their journals say.

A call belongs to the month of its reservation. Totals are cached in `.month/`, which may be deleted.
"""

import contextlib
import datetime as dt
import fcntl
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from receipts_exp.errors import StorageError
from receipts_exp.store.files import Locks, reading, replace_file, writing
from receipts_exp.store.folder import MARKER, RunFolder, list_runs
from receipts_exp.store.journal import Journal
from receipts_exp.store.records import Call

_FRESH = 2.0  # seconds after which commands with no monthly cap, which take no turn, are looked for


@dataclass(frozen=True)
class MonthSpend:
    usd: float
    """With the worst case of the calls in flight."""
    in_flight_usd: float


@dataclass(frozen=True)
class _Total:
    """Of one journal, as it was at this size and time."""

    state: tuple[str, int, int]
    uid: str
    usd: float
    unsettled: list[tuple[str, float]]
    """Each with its process."""


_TOTALS = TypeAdapter(dict[str, _Total])


def this_month() -> str:
    return f"{dt.datetime.now(dt.UTC):%Y-%m}"


class Month:
    def __init__(self, runs_dir: Path, own: RunFolder | None = None) -> None:
        """`own` counts wherever it is."""
        self._runs_dir, self._own = runs_dir.resolve(), own
        self._home, self._turn = self._runs_dir / ".month", os.urandom(8).hex().encode()
        self._journals: dict[str, Journal] = {str(own.path.resolve()): own.index} if own else {}
        self._totals: dict[str, _Total] = {}
        with contextlib.suppress(OSError, ValueError):
            self._totals = _TOTALS.validate_json((self._home / "totals.json").read_bytes())
        self._counted_at = -math.inf

    @contextlib.contextmanager
    def turn(self) -> Iterator[bool]:
        """Hold the lock under which every command reserves. Gives whether the last count may be stale."""
        with writing(self._home):
            self._home.mkdir(parents=True, exist_ok=True)
            lock = os.open(self._home / "turn.lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            with writing(self._home):
                fcntl.flock(lock, fcntl.LOCK_EX)
                last = os.pread(lock, len(self._turn), 0)
                os.pwrite(lock, self._turn, 0)
            yield last != self._turn or time.monotonic() > self._counted_at + _FRESH
        finally:
            os.close(lock)

    def count(self, *, keep: bool = False) -> MonthSpend:
        """Only journals that have changed are read. `keep` stores the totals for later commands."""
        month, known = this_month(), self._totals
        own = [self._own.path.resolve()] if self._own else []
        elsewhere = (Path(path) for path in known if not path.startswith(f"{self._runs_dir}{os.sep}"))
        paths = {*list_runs(self._runs_dir), *own, *(each for each in elsewhere if (each / MARKER).exists())}
        self._totals = {str(path): self._total(path, month) for path in paths}
        changed = [path for path, total in self._totals.items() if known.get(path) is not total]
        if keep and (self._counted_at < 0 or set(changed) - known.keys()):
            replace_file(self._home / "totals.json", [_TOTALS.dump_json(self._totals)])
        copies = defaultdict(list)
        for path, total in self._totals.items():
            copies[total.uid].append(path)
        self._counted_at = time.monotonic()
        return MonthSpend(
            math.fsum(self._once(paths, month) for paths in copies.values()),
            math.fsum(
                usd
                for path, total in self._totals.items()
                for process, usd in total.unsettled
                if Locks(Path(path)).is_alive(process)
            ),
        )

    def _total(self, path: Path, month: str) -> _Total:
        try:
            with reading(path):
                found = (path / "calls.jsonl").stat()
            state, known = (month, found.st_size, found.st_mtime_ns), self._totals.get(str(path))
            if known and known.state == state:
                return known
            is_growing = known is not None and self._counted_at > 0
            calls = list(self._calls(str(path), month, is_growing))
            unsettled = [(call.reserve.process, call.reserve.usd) for call in calls if call.settle is None]
            return _Total(state, RunFolder(path).uid, _usd(calls), unsettled)
        except StorageError as error:
            if not (path / MARKER).exists():  # it has just been deleted
                return _Total(("", 0, 0), "", 0, [])
            raise StorageError(
                f"The month's spend is unknown until {path} is mended or moved. {error}"
            ) from error

    def _calls(self, path: str, month: str, hold: bool) -> Iterator[Call]:
        """With `hold`, the next look reads only what has been added."""
        journal = self._journals.get(path) or Journal(Path(path, "calls.jsonl"))
        journal.read()
        if hold:
            self._journals[path] = journal
        start = dt.datetime.strptime(month, "%Y-%m").replace(tzinfo=dt.UTC).timestamp()
        return (x for x in journal.calls.values() if x.reserve.at >= start and not x.reserve.is_imported)

    def _once(self, copies: list[str], month: str) -> float:
        """The calls that a copied folder shares with its original count once."""
        copies = sorted(path for path in copies if self._totals[path].usd)
        if len(copies) < 2:
            return math.fsum(self._totals[path].usd for path in copies)
        return _usd({x.reserve.call: x for path in copies for x in self._calls(path, month, True)}.values())


def _usd(calls: Iterable[Call]) -> float:
    return math.fsum((call.settle or call.reserve).usd for call in calls)
