"""Look after run folders: list them, hide a group, and put the provider's own total in place of estimates."""

import contextlib
import datetime as dt
import json
import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from receipts_exp.analysis.report import build_report
from receipts_exp.errors import InputError, Interrupted, ReceiptsError
from receipts_exp.events import tell, warn
from receipts_exp.experiment.mirroring import mirror_change
from receipts_exp.experiment.planning import MonthSoFar, month_of
from receipts_exp.experiment.running import STATES, conclude
from receipts_exp.experiment.settings import validated
from receipts_exp.page import Block, Bullets, Table, Text
from receipts_exp.reports.answers import answers
from receipts_exp.reports.formats import NONE, counted, dollars
from receipts_exp.runner.job import MonthlyCap
from receipts_exp.runner.ledger import Ledger
from receipts_exp.store.folder import RunFolder, list_runs
from receipts_exp.store.records import Call, Change
from receipts_exp.store.run import Run, open_run, read_run

_ROUNDING = 1e-6  # dollars


@dataclass(frozen=True)
class Listed:
    name: str
    """What the other commands take as RUN."""
    path: str
    state: str
    updated: str | None = None
    groups: int | None = None
    dropped: int | None = None
    completed: int | None = None
    samples: int | None = None
    spend_usd: float | None = None
    imported: bool = False
    error: str | None = None
    """Why the folder cannot be read. Its figures are then None."""
    model: str | None = None
    answer: str | None = None


@dataclass(frozen=True)
class Listing:
    runs_dir: Path
    runs: list[Listed]
    spend_usd: float
    """Each call once, though a copied folder holds it again."""
    imported_usd: float
    """The part of that which imported traces record."""
    month: MonthSoFar

    def as_json(self) -> dict[str, Any]:
        totals = {"spend_usd": self.spend_usd, "imported_usd": self.imported_usd}
        return {"runs": list(map(asdict, self.runs)), **totals, **asdict(self.month)}

    def page(self) -> list[Block]:
        if not self.runs:
            return [Text(f"There is no run in {self.runs_dir}. Make one, or give --runs-dir.")]
        total = f"Total: {dollars(self.spend_usd)} in {counted(len(self.runs), 'run')}."
        if self.imported_usd:
            total += f" Imported traces record {dollars(self.imported_usd)} of it."
        if not math.isclose(self.spend_usd, math.fsum(run.spend_usd or 0 for run in self.runs)):
            total += " Calls that a copied folder shares with its original count once."
        return [
            Table(
                ["run", "model", "state", "updated, UTC", "groups", "completed", "spend"],
                list(map(_row, self.runs)),
            ),
            Bullets([f"{run.name}: {run.answer}" for run in self.runs if run.answer]),
            Text(total),
            Text(self.month.in_words()),
            *(Text(f"{r.name} is not in the total. {r.error}", "warning") for r in self.runs if r.error),
        ]


def list_folder(runs_dir: Path, monthly_cap: str | None = None) -> Listing:
    limits = validated(
        MonthlyCap, {"runs_dir": runs_dir} | ({"monthly_cap": monthly_cap} if monthly_cap else {})
    )
    runs, own, imported = [], dict[tuple[str, str], float](), dict[tuple[str, str], float]()
    for path in list_runs(runs_dir):
        name = path.relative_to(runs_dir).as_posix()
        try:
            run = read_run(RunFolder(path))
            runs.append(_listed(name, run))
        except ReceiptsError as error:
            runs.append(Listed(name, str(path), "unreadable", error=str(error)))
            continue
        for id, call in run.journal.calls.items():
            (imported if call.reserve.is_imported else own)[run.folder.uid, id] = call.usd
    return Listing(
        runs_dir, runs, math.fsum((imported | own).values()), math.fsum(imported.values()), month_of(limits)
    )


def _listed(name: str, run: Run) -> Listed:
    status, every = _last_status(run.folder), [*run.groups, *run.dropped]
    state = str(status.get("status"))
    if run.live or run.folder.locks.at_work():
        state = "running"
    elif not any(data.count("pending") or data.group.rung for data in run.groups) or _is_climbed(run, state):
        state = "finished"
    elif state in ("running", "finished", "None"):  # a command that is killed writes no last status
        state = "killed" if state == "running" else "unfinished"
    is_noted = "answer" in status and state != "running"
    return Listed(
        name=name,
        path=str(run.folder.path),
        state=state,
        updated=status.get("updated"),
        groups=len(run.groups),
        dropped=len(run.dropped),
        completed=sum(data.count("completed") for data in run.groups),
        samples=sum(len(data.rows) for data in run.groups),
        spend_usd=run.spend_usd,
        imported=bool(every)
        and all(data.group.imported for data in every)
        and all(call.reserve.is_imported for call in run.journal.calls.values()),
        model=", ".join(dict.fromkeys(str(x) for data in run.groups if (x := data.group.traits.get("model"))))
        or None,
        # The last command noted its answer, which spares a folder of many runs their tests.
        answer=str(status["answer"]) if is_noted else " ".join(answers(build_report(run))),
    )


def _is_climbed(run: Run, state: str) -> bool:
    """A ladder owes no samples, so only its last command can tell."""
    return state == "finished" and not any(
        data.count("pending") for data in run.groups if not data.group.rung
    )


def _last_status(folder: RunFolder) -> dict[str, Any]:
    """Empty if the file is gone or damaged: the next command writes it anew."""
    try:
        status = dict(json.loads((folder.path / "run_status.json").read_bytes()))
        dt.datetime.fromisoformat(status["updated"])
    except (OSError, ValueError, TypeError, KeyError):
        return {}
    return status


def _row(run: Listed) -> list[str]:
    if run.spend_usd is None:
        return [run.name, NONE, run.state, *[NONE] * 4]
    return [
        run.name,
        run.model or NONE,
        "imported" if run.imported else run.state,
        run.updated[:16].replace("T", " ") if run.updated else NONE,
        f"{run.groups}{f' (+{run.dropped} dropped)' if run.dropped else ''}",
        f"{run.completed:,} of {run.samples:,}",
        dollars(run.spend_usd),
    ]


def drop_group(run: str, name: str, runs_dir: Path | None = None) -> None:
    """`name` is a label or an id, as `receipts show` takes it. Dropping a group twice does no harm."""
    opened = open_run(run, runs_dir)
    is_dropped = any(name in (data.group.label, data.group.id) for data in opened.dropped)
    group = build_report(replace(opened, groups=opened.dropped) if is_dropped else opened).find(name).group
    opened.folder.drop(group.id)
    report = conclude(opened.folder, _last_exit_code(opened.folder))
    tell(
        f"'{group.label}' is hidden. The run's spend is still {dollars(report.spend_usd)}. "
        f"{'Importing' if group.imported else 'Running'} it again brings it back for free."
    )
    mirror_change(report, runs_dir)


def reconcile(folder: RunFolder, billed: float, reason: str | None = None) -> str:
    """Append the correction and write the reports anew. Gives a sentence on what changed."""
    if not 0 <= billed < 1e9:
        raise InputError(
            f"--billed {billed:g} is no bill. Give the provider's total for this run, in dollars."
        )
    ledger, reason = Ledger(folder), (reason or "").strip() or None
    with ledger.locked():
        calls, before = ledger.calls.values(), ledger.committed_usd
        if not calls:
            raise InputError(f"{folder.name} has made no call, so there is nothing to reconcile.")
        if any(map(folder.locks.is_alive, {reserve.process for reserve in ledger.open.values()})):
            raise InputError(f"{folder.name} has calls in flight. Reconcile it once it has stopped.")
        reported = _own_count([call for call in calls if not call.lacks_usage])
        if billed < reported - _ROUNDING and reason is None:
            raise InputError(
                f"${billed:,.6f} is less than the ${reported:,.6f} that the usage reported to {folder.name} "
                "costs. The bill may be late, or lack a provider. If it is right, say why: "
                '--reason "free credit".'
            )
        if billed > _own_count(calls) + 0.01:
            warn(
                f"That is more than the {dollars(_own_count(calls))} that this run can account for. Check "
                "the model's `price`, and that the bill holds no other run."
            )
        ledger.correct("reconciled", _shares(calls, billed), reason)
    mirror_change(conclude(folder, _last_exit_code(folder)), None)
    return (
        f"{folder.name} now counts {dollars(billed)} for its {counted(len(calls), 'call')}, "
        f"not {dollars(before)}. Later calls are added to that."
    )


def _own_count(calls: Collection[Call]) -> float:
    """Before any reconciliation, so that a second one can undo a mistyped first."""
    return math.fsum(c.usd if c.usd_before_reconciling is None else c.usd_before_reconciling for c in calls)


def _shares(calls: Collection[Call], billed: float) -> dict[str, Change]:
    """Each call's part of the total.

    Calls without usage share what the reported usage leaves, each up to its worst case. A total outside
    that range is spread over all calls, in proportion.
    """
    worst = _own_count([call for call in calls if call.lacks_usage])
    left = min(max(billed - (_own_count(calls) - worst), 0), worst)
    weights = [_own_count([call]) * (left / worst if call.lacks_usage and worst else 1) for call in calls]
    total = math.fsum(weights)
    return {
        call.reserve.call: Change(usd=billed * (weight / total if total else 1 / len(calls)))
        for call, weight in zip(calls, weights, strict=True)
    }


def _last_exit_code(folder: RunFolder) -> int:
    """A run whose status has none was killed."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if (code := json.loads((folder.path / "run_status.json").read_bytes())["exit_code"]) in STATES:
            return int(code)
    return Interrupted.exit_code
