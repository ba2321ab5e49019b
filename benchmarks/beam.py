"""The `bm25` and `focused` memories, each primed with a generated conversation as long as BEAM's largest.

Times are the CPU time of priming and probing alone; the peak is the whole process's, conversation included.
`python -m benchmarks.beam MEMORY TOKENS` is the process that is measured.
"""

import json
import sys
import time
from statistics import fmean

import numpy as np

from benchmarks.measure import measure, overall
from benchmarks.tables import Findings, Table, Target
from receipts_exp.memories.by_words import Bm25, Focused
from receipts_exp.memories.history import Pair, Turn, turn_tokens

MEMORIES = {"bm25": Bm25, "focused": Focused}
ROUNDS = 5
SMALL, LARGE = 1_000_000, 10_000_000
MOST_RATIO = 12
MOST_MIB = 2048
PROBES = 20
BUDGET = 8000
VOCABULARY = 500_000


def run(rounds: int) -> Findings:
    for name in MEMORIES:
        yield from _of_memory(name, rounds)


def _of_memory(name: str, rounds: int) -> Findings:
    taken = [
        [measure(["-m", __name__, name, str(tokens)]) for tokens in (SMALL, LARGE)] for _ in range(rounds)
    ]
    rows, seconds, peak = [], {}, {}
    for tokens, each in zip((SMALL, LARGE), zip(*taken, strict=True), strict=True):
        costs, printed = zip(*each, strict=True)
        priming, serving = map(fmean, zip(*map(json.loads, printed), strict=True))
        seconds[tokens], peak[tokens] = priming + serving, overall(costs).peak_mib
        rows.append((tokens, priming, serving, peak[tokens]))
    yield Table(
        f"{name}: CPU time by length", ("tokens", "priming, s", f"{PROBES} probes, s", "peak, MiB"), rows
    )
    yield Target(
        f"{name}: time for ten times the tokens", seconds[LARGE] / seconds[SMALL], "at most", MOST_RATIO
    )
    yield Target(f"{name}: peak, MiB", peak[LARGE], "under", MOST_MIB)


def generate(tokens: int) -> tuple[list[Pair], list[str]]:
    """Short user turns, long replies and questions, in Zipf-distributed words: new ones keep appearing."""
    random = np.random.default_rng(0)
    shares = np.cumsum(np.arange(1, VOCABULARY + 1) ** -1.2)

    def words(low: int, high: int) -> str:
        ranks = np.searchsorted(shares, random.random(random.integers(low, high)) * shares[-1])
        return " ".join(f"wo{rank}" for rank in ranks.tolist())

    questions = [words(15, 35) for _ in range(PROBES)]
    pairs: list[Pair] = []
    while tokens > 0:
        at = 2 * len(pairs)
        user = Turn(at, at, "user", words(20, 120), None)
        reply = Turn(at + 1, at + 1, "assistant", words(300, 1200), None)
        pairs.append(Pair(user, reply, None))
        tokens -= turn_tokens(user) + turn_tokens(reply)
    return pairs, questions


def _prime_and_serve(name: str, tokens: int) -> tuple[float, float]:
    pairs, questions = generate(tokens)
    memory = MEMORIES[name](tokens=BUDGET)
    start = time.process_time()
    for pair in pairs:
        memory.remember(pair)
    primed = time.process_time()
    recalled = [memory.recall(question) for question in questions]
    served = time.process_time()
    if not all(0.9 * BUDGET < sum(map(turn_tokens, turns)) <= BUDGET for turns in recalled):
        raise SystemExit("The memory did not fill its budget, so its time says nothing.")
    return primed - start, served - primed


if __name__ == "__main__":
    print(json.dumps(_prime_and_serve(sys.argv[1], int(sys.argv[2]))))
