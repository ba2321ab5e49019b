"""Four commands on a run, and on one with ten times the Poems, the groups or the journal's records.

The times are of whole commands, start-up included. `run` and the resume have tracking off, so `sync` starts
from no database.
"""

import json
from dataclasses import dataclass, replace

from benchmarks.endpoint import serve
from benchmarks.measure import MIB, Cost, overall, require, scratch
from benchmarks.product import NO_CAP, RUN, receipts, require_mirrored, run_experiment
from benchmarks.script import Reply, Script
from benchmarks.stream import reasoning_text
from benchmarks.tables import Findings, Table, Target

ROUNDS = 1
GROWTH = 10
MOST_RATIO = 12
MOST_HELD = 0.25
"""The share of the replies' added bytes by which the peak may grow. Holding them all would give 1 or more."""
REPLY, LONG_REPLY = Reply(events=4, words=200), Reply(events=4, words=2000)
_SETTINGS = "conversation=sample", "condition=last10", "concurrency=32", "tracking.enabled=false", NO_CAP


@dataclass(frozen=True)
class Size:
    poems: int
    """In each group."""
    groups: int = 1
    attempts: int = 1
    """For each Poem, of which only the last is usable."""
    reply: Reply = REPLY

    @property
    def calls(self) -> int:
        return self.groups * self.poems * self.attempts

    @property
    def reasoning_bytes(self) -> int:
        return sum(map(len, reasoning_text(self.reply.events, self.reply.words)))

    def __str__(self) -> str:
        return f"{self.groups:,} × {self.poems:,} × {self.attempts:,}"


POEMS = Size(poems=2000)
PAIRS = {
    "Poems": (POEMS, replace(POEMS, poems=POEMS.poems * GROWTH)),
    "groups": (Size(poems=5, groups=10), Size(poems=5, groups=10 * GROWTH)),
    "records": (Size(poems=200, attempts=5), Size(poems=200, attempts=5 * GROWTH)),
}
LONG = replace(POEMS, reply=LONG_REPLY)


def run(rounds: int) -> Findings:
    costs: dict[Size, dict[str, Cost]] = {}
    for name, (small, large) in PAIRS.items():
        costs |= _alternately((small, large), rounds)
        rows = []
        for command, before in costs[small].items():
            after = costs[large][command]
            rows.append(
                (command, before.wall, after.wall, before.cpu, after.cpu, before.peak_mib, after.peak_mib)
            )
            ratio = after.wall / before.wall
            yield Target(f"{command}: wall time for ten times the {name}", ratio, "at most", MOST_RATIO)
        yield Table(
            f"Ten times the {name}: groups × Poems × attempts of {small}, then {large}; "
            f"{small.reasoning_bytes:,} bytes of reasoning a call",
            ("command", "wall, s", "then", "CPU, s", "then", "peak, MiB", "then"),
            rows,
        )
    yield from _memory(costs[POEMS], _alternately((LONG,), rounds)[LONG])


def _memory(short: dict[str, Cost], long: dict[str, Cost]) -> Findings:
    """Only the replies differ, so what the peak gains is replies that are held."""
    added = POEMS.calls * (LONG.reasoning_bytes - POEMS.reasoning_bytes) / MIB
    yield Table(
        f"Peak memory, MiB, for {POEMS.calls:,} calls, by bytes of reasoning a call: {added:.0f} MiB more",
        ("command", f"{POEMS.reasoning_bytes:,}", f"{LONG.reasoning_bytes:,}"),
        [(command, short[command].peak_mib, long[command].peak_mib) for command in short],
    )
    for command in short:
        held = (long[command].peak_mib - short[command].peak_mib) / added
        yield Target(f"{command}: added memory over added reasoning", held, "at most", MOST_HELD)


def _alternately(sizes: tuple[Size, ...], rounds: int) -> dict[Size, dict[str, Cost]]:
    taken = [{size: _commands(size) for size in sizes} for _ in range(rounds)]
    return {
        size: {command: overall([each[size][command] for each in taken]) for command in taken[0][size]}
        for size in sizes
    }


def _commands(size: Size) -> dict[str, Cost]:
    settings = [*_SETTINGS, f"poems={size.poems}", f"retry.times={size.attempts - 1}", "retry.waits=[0]"]
    if size.groups > 1:
        settings = ["-m", *settings, f"model.seed=range({size.groups})"]
    poems = size.groups * size.poems
    with scratch() as folder, serve(Script(size.reply, wrong_attempts=size.attempts - 1)) as endpoint:
        costs = {command: run_experiment(settings, folder, endpoint, poems) for command in ("run", "resume")}
        costs["report"], printed = receipts(["report", RUN, "--format", "json"], folder, endpoint)
        reported = sum(group["calls"] for group in json.loads(printed)["groups"])
        require(reported == size.calls, f"The report counts {reported:,} calls, not {size.calls:,}.")
        costs["sync"], _ = receipts(["sync", RUN], folder, endpoint)
        require_mirrored(folder, size.groups)
        endpoint.finish(size.calls)  # so the resume made none
    return costs
