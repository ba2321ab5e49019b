"""What a batch would cost. Planning calls no model and writes nothing."""

import copy
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from receipts_exp.analysis.formats import counted, dollars
from receipts_exp.analysis.report import build_report
from receipts_exp.errors import InputError
from receipts_exp.experiment.batch import Batch
from receipts_exp.experiment.reach import Reach
from receipts_exp.experiment.stopping import ended_by_older_test, stopped_groups
from receipts_exp.experiment.stored_calls import review
from receipts_exp.page import Block, Heading, Table, Text
from receipts_exp.runner.forecast import Forecast, first_request, forecast
from receipts_exp.runner.ledger import History
from receipts_exp.store.run import read_run

_SUMMED = (
    "samples_left",
    "calls_left",
    "calls_at_most",
    "prompt_tokens",
    "expected_usd",
    "worst_usd",
    "skipped_samples",
)


@dataclass(frozen=True)
class Plan:
    batch: Batch
    forecasts: list[Forecast]
    spend_usd: float

    @cached_property
    def _total(self) -> dict[str, Any]:
        total = {key: sum(getattr(each, key) for each in self.forecasts) for key in _SUMMED}
        return {**total, "largest_prompt_tokens": max(each.largest_prompt_tokens for each in self.forecasts)}

    @cached_property
    def _reach(self) -> Reach:
        return Reach(self.batch, self.forecasts, max(self.batch.cap - self.spend_usd, 0))

    def as_json(self) -> dict[str, Any]:
        named = zip(self.batch.groups, self.forecasts, strict=True)
        return {
            "name": self.batch.output.name,
            "cap_usd": self.batch.cap,
            "spend_usd": self.spend_usd,
            **self._total,
            "metric": self._reach.metric.name,
            "samples_per_group": self._reach.bought,
            "smallest_difference": self._reach.difference,
            "smallest_difference_sd": self._reach.deviations,
            "samples_per_group_cached": self._reach.cached.bought,
            "smallest_difference_cached": self._reach.cached.difference,
            "warnings": list(filter(None, [self._reach.warning()])),
            "groups": [{"id": group.id, "label": group.label, **asdict(each)} for group, each in named],
        }

    def page(self) -> list[Block]:
        cap, total = self.batch.cap, Forecast(**self._total)
        rows = [
            _row(group.label + "".join(f" ({mark})" for mark in group.marks), each)
            for group, each in zip(self.batch.groups, self.forecasts, strict=True)
        ]
        columns = "group", "largest prompt", "prompt tokens", "calls left", "expected", "worst case", "basis"
        noun = self.batch.groups[0].task.noun
        left = max(cap - self.spend_usd, 0)
        money = f"Cap {dollars(cap)}, spent {dollars(self.spend_usd)}, left {dollars(left)}."
        return [
            Heading(f"Plan for {self.batch.output.name}", 1),
            *(Text(text, "warning") for text in [self._reach.warning()] if text),
            Table(columns, [*rows, [*_row("in all", total)[:-1], ""]]),
            Text(f"{money} {self._verdict(total, left)}"),
            *map(Text, filter(None, [self._reach.sentences()])),
            *(
                Text(
                    f"{g.label}: {counted(f.skipped_samples, noun)} would be skipped. {f.skipped_because}",
                    "warning",
                )
                for g, f in zip(self.batch.groups, self.forecasts, strict=True)
                if f.skipped_samples
            ),
            Text(
                "The worst case uses every attempt and the whole budget, and a token for each byte of a "
                "prompt until the endpoint has counted it. A guess follows the `guess` settings.",
                "aside",
            ),
        ]

    def _verdict(self, total: Forecast, left: float) -> str:
        largest = max(each.largest_usd for each in self.forecasts)
        if total.worst_usd <= left:
            return "Even the worst case fits."
        if largest > left:
            return f"That is too little for a call that must reserve {dollars(largest)}."
        if self.batch.experiments[0].study.stop_early:
            return "The study ends once it is settled, or at the cap, whichever comes first."
        if total.expected_usd <= left:
            return (
                "The expected cost fits. The worst case does not: the run would then stop "
                "at the cap, and can resume."
            )
        return "The expected cost does not fit: the run is likely to stop at the cap, and can resume."


def plan_batch(batch: Batch) -> Plan:
    history = History(batch.folder)
    repriced = review(batch.jobs, history.journal.calls.values() if history.journal else ())
    spend = history.committed_usd + sum(each.higher_usd - each.counted_usd for each in repriced)
    settled = _settled(batch)
    left = iter(forecast([job for job in batch.jobs if job.id not in settled], history))
    return Plan(batch, [Forecast() if job.id in settled else next(left) for job in batch.jobs], spend)


def _settled(batch: Batch) -> set[str]:
    """The groups that a study which stops early will pay no more for."""
    study, folder = batch.experiments[0].study, batch.folder
    if not (study.stop_early and folder and folder.study.sequential) or study.metric not in (
        None,
        folder.study.metric,
    ):
        return set()
    running = {job.id for job in batch.jobs}
    if ended_by_older_test(folder, batch.jobs):
        return running
    folder = copy.copy(folder)
    folder.study = replace(folder.study, margin=study.margin or folder.study.margin)
    report = build_report(read_run(folder), verdicts_only=True)
    if running <= {each.group.id for each in report.groups}:
        return {each.group.id for each in stopped_groups(report, running)}
    return {each.group.id for choice in report.choices for each in choice.ruled_out}


def first_prompt(batch: Batch) -> str:
    request = next(filter(None, map(first_request, batch.jobs)), None)
    if request is None:
        raise InputError("These settings call no model, so there is no prompt. Choose settings that do.")
    return "\n\n".join(filter(None, (request.system, request.prefix + request.tail)))


def _row(label: str, each: Forecast) -> list[str]:
    calls = f"{each.calls_left:,} (at most {each.calls_at_most:,})" if each.calls_left else "0"
    tokens = f"{each.largest_prompt_tokens:,}", f"{each.prompt_tokens:,}"
    basis = ("history" if each.from_history else "guess") if each.calls_left else ""
    return [label, *tokens, calls, dollars(each.expected_usd), dollars(each.worst_usd), basis]
