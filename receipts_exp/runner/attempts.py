"""The retry rules: whether a stored reply is usable, and whether another attempt is due."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from receipts_exp.llm.reply import json_answer, plain_answer
from receipts_exp.runner.job import Policy
from receipts_exp.store.records import Call, Settle
from receipts_exp.task import TOO_LONG, Rejected, Request

T = TypeVar("T")
_NO_ANSWER = ("truncated", "unfinished", "network", "http", "refusal", "tool-markup", TOO_LONG)


@dataclass(frozen=True)
class NextAttempt:
    """The next attempt."""

    attempt: int
    round: int
    left: int
    """Attempts left in the round, this one included."""
    not_before: float


def read_answer(request: Request, text: str, parse: Callable[[str], T]) -> T:
    return parse(json_answer(text) if request.schema else plain_answer(text))


def replay(request: Request, settle: Settle, text: Callable[[], str], parse: Callable[[str], T]) -> T:
    """Parse a stored reply anew, so that today's rules and metrics apply to it."""
    if settle.outcome in _NO_ANSWER:
        raise Rejected(settle.outcome, settle.error or settle.outcome)
    try:
        return read_answer(request, text(), parse)
    except Rejected:
        if settle.outcome != "ok" or request.earlier_parse is None:
            raise
        return cast(T, read_answer(request, text(), request.earlier_parse))


def next_turn(failed: Sequence[Call], policy: Policy, redo_round: int) -> NextAttempt | None:
    """The attempt that follows these failed ones, if any. New rounds open up to `redo_round`."""
    allowed = policy.retry.times + 1
    if not failed:
        return NextAttempt(1, 0, allowed, 0)
    last, current = failed[-1].settle, failed[-1].reserve.round
    assert last is not None
    used = sum(call.reserve.round == current and call.attempt is not None for call in failed)
    if used < allowed and last.outcome not in ("refusal", TOO_LONG):
        return NextAttempt(len(failed) + 1, current, allowed - used, last.at + policy.retry.wait(used))
    if current < redo_round:
        return NextAttempt(len(failed) + 1, current + 1, allowed, 0)
    return None
