"""Tell an endpoint that has a bad moment from one that cannot be used."""

from collections.abc import Callable
from dataclasses import replace

from receipts_exp.llm.faults import Fault
from receipts_exp.llm.reply import Reply
from receipts_exp.runner.attempts import Turn
from receipts_exp.runner.job import Step

STRANGE_PAGES = 3
"""From an address that has never streamed, this many 200s that are no completion show that it is no API."""
SILENT_SAMPLES = 4
"""Likewise this many samples hung up on with no response, as by a tunnel to a server that is down."""
LOST_SAMPLES = 8
"""This many samples in a row lost to the network or to 5xx, with no text in between, are an outage."""

_CHECK = "Check the model's `base_url`, which often ends in /v1, and that the server is running."


class Health:
    """Of one endpoint, during one command."""

    def __init__(self, host: str, warn: Callable[[str, object], None]) -> None:
        self._host, self._warn = host, warn
        self._has_streamed = False
        self._pages = self._lost = 0
        self._silent: set[str] = set()

    def streamed(self) -> None:
        self._has_streamed, self._lost = True, 0

    def review(self, step: Step, turn: Turn, reply: Reply) -> Reply:
        """The reply, with its fault made a refusal if it shows that going on is pointless."""
        fault = reply.fault
        if fault is None or fault.kind not in ("network", "http"):
            return reply
        self._warn(f"A call to {self._host} failed. {fault.message}", (self._host, fault.kind))
        self._lost += turn.left == 1 and not (reply.text or reply.reasoning)
        if not self._has_streamed:
            self._pages += fault.not_an_api
            self._silent |= {step.key} if fault.no_response else set()
        if self._pages >= STRANGE_PAGES or len(self._silent) >= SILENT_SAMPLES:
            cure = _CHECK
        elif self._lost > LOST_SAMPLES:
            cure = "It has failed many samples in a row. Once it is back, add redo_failed=true."
        else:
            return reply
        return replace(reply, fault=replace(fault, kind="refused", message=f"{fault.message}\n{cure}"))

    def why_stop(self, fault: Fault, tries_left: bool) -> str | None:
        if fault.kind == "refused":
            return f"{self._host} cannot be used. {fault.message}"
        if fault.kind == "unreachable" and not (self._has_streamed and tries_left):
            return f"{self._host} cannot be reached. {fault.message}\n{_CHECK}"
        return None
