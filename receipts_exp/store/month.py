"""What all the runs of a `runs_dir` have spent in this calendar month, in UTC, as their journals say.

A call belongs to the month of its reservation. In `.month/`, a list for each month names the folder of every
command that pays, wherever that is, and again at each turn that it takes under a monthly cap.
"""

import contextlib
import datetime as dt
import fcntl
import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from receipts_exp.errors import StorageError
from receipts_exp.store.files import Locks, append_line, reading, replace_file, writing
from receipts_exp.store.folder import MARKER, RunFolder, list_runs
from receipts_exp.store.journal import Journal
from receipts_exp.store.records import Call

_FRESH = 3.0  # seconds after which commands with no monthly cap, which take no turns, are looked at again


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


def note_payer(runs_dir: Path, folder: RunFolder) -> None:
    """So that the month counts a folder that a search of `runs_dir` would not find."""
    with writing(runs_dir):
        (runs_dir / ".month").mkdir(parents=True, exist_ok=True)
    line = json.dumps(str(folder.path.resolve())).encode() + b"\n"
    append_line(runs_dir / ".month" / f"{this_month()}.jsonl", line, durable=False)


class Month:
    def __init__(self, runs_dir: Path, own: RunFolder | None = None) -> None:
        self._runs_dir, self._own, self._home = runs_dir.resolve(), own, runs_dir.resolve() / ".month"
        self._mine = {str(own.path.resolve()): own.index} if own else {}
        self._journals = dict(self._mine)
        self._totals: dict[str, _Total] = {}
        with contextlib.suppress(OSError, ValueError):
            self._totals = _TOTALS.validate_json((self._home / "totals.json").read_bytes())
        self._read_to: dict[str, int] = defaultdict(int)
        self._payers: set[str] = set()
        self._searched_at = -math.inf

    @contextlib.contextmanager
    def turn(self) -> Iterator[MonthSpend | None]:
        """Hold the lock under which every command reserves. Gives a new count, if others may have spent."""
        assert self._own is not None
        with contextlib.ExitStack() as opened:
            with writing(self._home):
                self._home.mkdir(parents=True, exist_ok=True)
                fcntl.flock(opened.enter_context((self._home / "turn.lock").open("ab")), fcntl.LOCK_EX)
            is_first, others = not self._read_to, self._new_payers() - self._mine.keys()
            if time.monotonic() > self._searched_at + _FRESH:
                spend: MonthSpend | None = self.count()
            else:
                spend = self.recount(others) if others else None
            if is_first:
                replace_file(self._home / "totals.json", [_TOTALS.dump_json(self._totals)])
            note_payer(self._runs_dir, self._own)
            yield spend

    def count(self) -> MonthSpend:
        """Look at every folder. Only journals that have changed are read."""
        self._new_payers()
        found = {*map(str, list_runs(self._runs_dir)), *self._payers, *self._totals}
        spend, self._searched_at = self.recount(found), time.monotonic()
        return spend

    def recount(self, paths: Iterable[str] = ()) -> MonthSpend:
        """Look again at these folders, the own one, and those that had calls in flight."""
        month, copies = this_month(), defaultdict[str, list[str]](list)
        for path in {*paths, *self._mine, *(path for path, total in self._totals.items() if total.unsettled)}:
            if total := self._total(Path(path), month):
                self._totals[path] = total
            else:
                self._totals.pop(path, None)
        for path, total in self._totals.items():
            copies[total.uid] += [path] if total.usd else []
        unsettled = ((Locks(Path(path)), *each) for path, x in self._totals.items() for each in x.unsettled)
        return MonthSpend(
            math.fsum(self._once(paths, month) for paths in copies.values()),
            math.fsum(usd for locks, process, usd in unsettled if locks.is_alive(process)),
        )

    def _new_payers(self) -> set[str]:
        month, found = this_month(), set()
        with contextlib.suppress(FileNotFoundError), (self._home / f"{month}.jsonl").open("rb") as file:
            file.seek(self._read_to[month])
            lines = [line for line in file if line.endswith(b"\n")]
            self._read_to[month] += sum(map(len, lines))
            for line in set(lines):
                with contextlib.suppress(ValueError):  # a crash has torn it
                    found.add(str(json.loads(line)))
        self._payers |= found
        self._read_to.setdefault(month, 0)
        return found

    def _total(self, path: Path, month: str) -> _Total | None:
        """None if the folder is gone."""
        try:
            with reading(path):
                found = (path / "calls.jsonl").stat()
            state, known = (month, found.st_size, found.st_mtime_ns), self._totals.get(str(path))
            if known and known.state == state:
                return known
            calls = list(self._calls(str(path), month, hold=self._searched_at > 0))
            unsettled = [(call.reserve.process, call.reserve.usd) for call in calls if call.settle is None]
            return _Total(state, RunFolder(path).uid, _usd(calls), unsettled)
        except StorageError as error:
            if not (path / MARKER).exists():
                return None
            raise StorageError(
                f"The month's spend is unknown until {path} is mended or moved. {error}"
            ) from error

    def _calls(self, path: str, month: str, *, hold: bool) -> Iterator[Call]:
        """With `hold`, the next look reads only what has been added."""
        journal = self._journals.get(path) or Journal(Path(path, "calls.jsonl"))
        journal.read()
        if hold:
            self._journals[path] = journal
        start = dt.datetime.strptime(month, "%Y-%m").replace(tzinfo=dt.UTC).timestamp()
        return (x for x in journal.calls.values() if x.reserve.at >= start and not x.reserve.is_imported)

    def _once(self, copies: list[str], month: str) -> float:
        """The calls that a copied folder shares with its original count once."""
        if len(copies) < 2:
            return math.fsum(self._totals[path].usd for path in copies)
        calls = (call for path in sorted(copies) for call in self._calls(path, month, hold=True))
        return _usd({call.reserve.call: call for call in calls}.values())


def _usd(calls: Iterable[Call]) -> float:
    return math.fsum((call.settle or call.reserve).usd for call in calls)
