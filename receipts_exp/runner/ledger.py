"""The money of one run folder, across groups, sittings and processes."""

import contextlib
import math
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Literal

from receipts_exp.errors import CapReached, MonthlyCapReached, StorageError
from receipts_exp.runner.attempts import next_turn
from receipts_exp.runner.costs import Bounds
from receipts_exp.runner.job import Job, Policy, Step
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.journal import Journal
from receipts_exp.store.month import Month, MonthSpend
from receipts_exp.store.records import CHECK, Call, Change, Correction, Reason, Reserve, Row, Settle
from receipts_exp.tokens import count_tokens

FREE_DISK = 32 * 2**20
"""Bytes that must be free before a call, so that the replies in flight can be stored."""
Decision = Literal["go", "answered", "taken", "wait"]


class History:
    """Each step's earlier attempts, and the token counts that bound later calls, from the journal."""

    def __init__(self, folder: RunFolder | None) -> None:
        self.journal = folder.index if folder else None
        self._source, self._seen = folder, 0
        self.bounds = Bounds()
        self.settled_usd = 0.0
        self.open: dict[str, Reserve] = {}
        """Reservations with no settlement, whether their process lives or not."""
        self._attempts: dict[tuple[str, str], list[Call]] = defaultdict(list)
        self._latest_request: dict[str, str] = {}
        self.served: dict[str, dict[str, str]] = defaultdict(dict)
        """By stage id, the endpoint's names for the model whose replies count, by their lower case."""
        self._redo_rounds: dict[Job, int] = {}
        groups = folder.groups() if folder else []
        self._redo_after = {group.id: group.redo_after for group in groups}
        self._scored_by = {group.id: group.scored_by for group in groups if group.scored_by}
        self._before_redo: dict[Job, set[str]] = {}
        self.refresh()

    def refresh(self, *, repair: bool = False) -> None:
        if self.journal is not None:
            self.journal.read(repair=repair)
            self._catch_up(self.journal)

    def attempts(self, step: Step) -> list[Call]:
        """The step's calls that used an attempt or were excused one, if they were for this very request."""
        return list(self._attempts.get((step.key, step.hash), ()))

    def latest_attempts(self, key: str) -> list[Call]:
        """Those of the last request that was made for the step with this key."""
        return list(self._attempts.get((key, self._latest_request.get(key, "")), ()))

    def kept(self, job: Job, sample: str) -> Row | None:
        """The sample's stored row, if it need not be solved again.

        It stands if this very code scored it, or if the task's `keeps(result)` says so. Its calls must be in
        the journal, with no attempt due.
        """
        is_same_code = self._scored_by.get(job.id, "") == job.task.spec.code
        keeps = (lambda _: True) if is_same_code else getattr(job.task, "keeps", None)
        row = self._rows.get((job.id, sample)) if keeps else None
        if not (row and keeps and keeps(row.result) and all(s in self._latest_request for s in row.steps)):
            return None
        if row.result.status == "completed":
            return row
        if row.result.status == "pending" or job.policy.redo_failed or not row.steps:
            return None
        last = self.latest_attempts(row.steps[-1])
        return None if any(call.outcome == "ok" for call in last) or next_turn(last, job.policy, 0) else row

    @cached_property
    def _rows(self) -> dict[tuple[str, str], Row]:
        return {(row.group, row.sample): row for row in self._source.results.read()} if self._source else {}

    def redo_round(self, job: Job) -> int:
        """The round that `redo_failed` brings the job's failures up to; 0 without it.

        It is one past the round that all of them have finished, so a redo that was cut short is
        completed, not begun again.
        """
        if job.policy.redo_failed and job not in self._redo_rounds:
            planned = set(job.task.spec.samples)
            own = (calls for calls in self._attempts.values() if calls[-1].reserve.group == job.id)
            done = (
                calls[-1].reserve.round - (next_turn(calls, job.policy, 0) is not None)
                for calls in own
                if calls[-1].reserve.sample in planned and calls[-1].outcome != "ok"
            )
            self._redo_rounds[job] = 1 + min((max(round, 0) for round in done), default=0)
        return self._redo_rounds.get(job, 0)

    def redo_round_of(self, step: Step) -> int:
        """The last round that the step may reach: one more than it had when the redo began.

        So a redo that is cut short and resumed gives no step a second new round.
        """
        job = step.job
        if not job.policy.redo_failed or self.journal is None:
            return 0
        if job not in self._before_redo:
            self._before_redo[job] = set(islice(self.journal.calls, self._redo_after.get(job.id)))
        before = [call for call in self.attempts(step) if call.reserve.call in self._before_redo[job]]
        own = before[-1].reserve.round + 1 if before else 0
        return own if step.request.owner else min(own, self.redo_round(job))

    def text(self, call: Call) -> str:
        assert self.journal is not None
        return self.journal.reply(call)[0]

    @property
    def committed_usd(self) -> float:
        return self.settled_usd + math.fsum(reserve.usd for reserve in self.open.values())

    def _catch_up(self, journal: Journal) -> None:
        """Take in the new records. A correction changes earlier calls, so all are then counted anew."""
        records, self._seen = journal.records[self._seen :], len(journal.records)
        if any(isinstance(record, Correction) for record in records):
            records, self.settled_usd = journal.records, 0.0
            self._attempts.clear()
        for record in records:
            if isinstance(record, Reserve):
                self.open[record.call] = journal.calls[record.call].reserve
            elif isinstance(record, Settle):
                call, reserve = journal.calls[record.call], self.open.pop(record.call)
                self.settled_usd += call.usd
                self.bounds.learn(reserve, record)
                if (served := call.served_model) and reserve.group != CHECK:
                    self.served[reserve.stage_id].setdefault(served.casefold(), served)
                if call.is_numbered:
                    self._attempts[reserve.step, reserve.request].append(call)
                    self._latest_request[reserve.step] = reserve.request


class Ledger(History):
    """Reserves and settles. A reservation is also the claim on its step, while its process lives."""

    def __init__(self, folder: RunFolder) -> None:
        self._journal, self._folder, self._locks = folder.index, folder, folder.locks
        self._journal.keep_open()
        super().__init__(folder)
        self._dead: set[str] = set()
        self._month: Month | None = None
        self._elsewhere = self._in_flight_elsewhere = 0.0
        """The month's total less this folder's whole spend, and what other folders have in flight."""
        with self.locked():
            pass

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Take the folder's lock, and read what other processes have added to the journal."""
        with self._locks.folder():
            self.refresh(repair=True)
            yield

    @contextlib.contextmanager
    def admitting(self, policy: Policy) -> Iterator[None]:
        """As `locked`. Under a monthly cap, no other run may reserve meanwhile either."""
        if policy.monthly_cap is not None:
            self._month = self._month or Month(policy.runs_dir, self._folder)
        with self.locked(), self._month.turn() if self._month else contextlib.nullcontext() as spend:
            self._note_month(spend)
            yield

    def limit(self, policy: Policy) -> float:
        """The most that this folder may come to, under both caps."""
        return (
            policy.cap
            if policy.monthly_cap is None
            else min(policy.cap, policy.monthly_cap - self._elsewhere)
        )

    def _note_month(self, spend: MonthSpend | None) -> None:
        if spend:
            self._elsewhere = spend.usd - self.committed_usd
            self._in_flight_elsewhere = max(spend.in_flight_usd - self.in_flight_usd, 0)

    def check_against(self, rows: Iterable[Row], warn: Callable[[str], None]) -> None:
        """Detect a journal that has lost records: some results then refer to calls that it lacks."""
        used = {step for row in rows if row.result.status != "pending" for step in row.steps}
        lost = used - {call.reserve.step for call in self._journal.calls.values()}
        if lost and not self._journal.calls:
            raise StorageError(
                f"{self._journal.path} is empty, but this run has made calls. "
                "Restore it, or start afresh under another `name`."
            )
        if lost:
            warn(f"{self._journal.path} has lost the calls behind {len(lost)} results. They count as unmade.")

    def decide(self, step: Step, attempts: int) -> Decision:
        """Whether the attempt after `attempts` may start now. Raises `CapReached` if it never can."""
        if len(self.attempts(step)) != attempts:
            return "answered"
        live = self._in_flight()
        if any(reserve.step == step.key for reserve in live):
            return "taken"
        usd, policy, committed = self.bounds.usd(step), step.job.policy, self.committed_usd
        if self._month and usd and self.limit(policy) < committed + usd <= policy.cap:
            self._note_month(self._month.recount())  # calls elsewhere may have settled
        if usd == 0 or committed + usd <= self.limit(policy):
            return "go"
        # A call in flight may give back part of its reservation, or tighten this step's bound.
        least = committed - math.fsum(reserve.usd for reserve in live) + usd
        may_fit = least <= min(policy.cap, self.limit(policy) + self._in_flight_elsewhere)
        if may_fit or any(reserve.prefix == step.prefix for reserve in live):
            return "wait"
        kind = CapReached if least > policy.cap else MonthlyCapReached
        raise kind(f"the next call could cost up to ${usd:.4f}")

    def reserve(self, step: Step, attempt: int, redo_round: int) -> Reserve:
        """Write the reservation. Call this only within `admitting`, after `decide` has said go."""
        if shutil.disk_usage(self._folder.path).free < FREE_DISK:
            raise StorageError(
                f"The disk of {self._folder.path} is nearly full, so a reply could be lost. "
                "Make room, then run the same command again."
            )
        input_rate, output_rate = step.model.price.rates(step.tokens.likely)
        record = Reserve(
            call=os.urandom(8).hex(),
            group=step.job.id,
            sample=step.sample,
            stage=step.request.stage.name,
            step=step.key,
            attempt=attempt,
            round=redo_round,
            request=step.hash,
            prefix=step.prefix,
            model=step.model.name,
            host=step.model.host,
            prompt_estimate=step.tokens.likely,
            prompt_most=step.tokens.most,
            prompt_bound=self.bounds.prompt(step),
            shared_estimate=count_tokens(step.request.prefix).likely * step.request.shares_prefix,
            budget=step.model.budget,
            budget_field=step.model.budget_field,
            input_rate=input_rate,
            output_rate=output_rate,
            rates_are_guessed=step.model.price.is_guess or None,
            usd=self.bounds.usd(step),
            process=self._locks.process,
            at=time.time(),
        )
        self._journal.append(record)
        self._catch_up(self._journal)
        return record

    def settle(self, record: Settle, text: str, reasoning: str) -> None:
        with self._locks.folder(even_if_moved=True):
            try:
                self.refresh(repair=True)
            finally:  # damage that has appeared elsewhere in the file must not cost this reply
                self._journal.append(record, text, reasoning)
            self._catch_up(self._journal)

    def correct(self, reason: Reason, changes: Mapping[str, Change], note: str | None = None) -> None:
        if changes:
            with self.locked():
                self._folder.upgrade()
                self._journal.append(
                    Correction(reason=reason, changes=dict(changes), note=note, at=time.time())
                )
                self._catch_up(self._journal)

    @property
    def calls(self) -> Mapping[str, Call]:
        return self._journal.calls

    @property
    def in_flight_usd(self) -> float:
        return math.fsum(reserve.usd for reserve in self._in_flight())

    def _in_flight(self) -> list[Reserve]:
        others = {reserve.process for reserve in self.open.values()} - self._dead - {self._locks.process}
        self._dead |= {process for process in others if not self._locks.is_alive(process)}
        return [reserve for reserve in self.open.values() if reserve.process not in self._dead]
