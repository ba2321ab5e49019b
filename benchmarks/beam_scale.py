"""Check that the `bm25` memory scales to BEAM's largest split.

It must prime and serve a generated 10M-token conversation in at most 12 times the time of a 1M-token
one, and in under 2 GiB. Run `python benchmarks/beam_scale.py`; it exits 1 on a miss.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import numpy as np

from receipts_exp.tasks.beam.chat import Pair, Turn, turn_tokens
from receipts_exp.tasks.beam.memories.bm25 import Bm25

SMALL, LARGE = 1_000_000, 10_000_000
MAX_RATIO = 12
MAX_BYTES = 2 * 2**30
ROUNDS = 5
PROBES = 20
BUDGET = 8000
VOCABULARY = 500_000


@dataclass(frozen=True)
class Measure:
    """Seconds are processor time, which other programs on the machine disturb less than the clock's."""

    pairs: int
    priming: float
    serving: float
    peak_bytes: int

    @property
    def seconds(self) -> float:
        return self.priming + self.serving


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


def measure(tokens: int) -> Measure:
    """Time priming and serving. The peak is the whole process's, conversation included."""
    pairs, questions = generate(tokens)
    memory = Bm25(tokens=BUDGET)
    start = time.process_time()
    for pair in pairs:
        memory.remember(pair)
    primed = time.process_time()
    recalled = [memory.recall(question) for question in questions]
    served = time.process_time()
    if not all(0.9 * BUDGET < sum(map(turn_tokens, turns)) <= BUDGET for turns in recalled):
        raise SystemExit("The memory did not fill its budget, so its time says nothing.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measure(len(pairs), primed - start, served - primed, peak)


def main() -> int:
    measures: dict[int, list[Measure]] = {SMALL: [], LARGE: []}
    for _ in range(ROUNDS):
        for tokens, taken in measures.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                taken.append(process.submit(measure, tokens).result())
    middle = {size: sorted(taken, key=lambda m: m.seconds)[ROUNDS // 2] for size, taken in measures.items()}
    print(f"bm25, median of {ROUNDS} processes for each size")
    for tokens, median in middle.items():
        print(
            f"{tokens:>10,} tokens, {median.pairs:>5,} pairs: primed in {median.priming:.2f} s, "
            f"{PROBES} probes in {median.serving:.2f} s, peak {median.peak_bytes / 2**20:.0f} MiB"
        )
    ratio = middle[LARGE].seconds / middle[SMALL].seconds
    peak = max(taken.peak_bytes for taken in measures[LARGE])
    met = ratio <= MAX_RATIO and peak < MAX_BYTES
    print(
        f"{'met' if met else 'MISSED'}: {ratio:.1f} times the time (at most {MAX_RATIO}), "
        f"{peak / 2**20:.0f} MiB (under {MAX_BYTES // 2**20})"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
