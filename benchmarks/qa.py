"""Ten times the documents, and ten times the questions, in `experiment=qa` with `retrieval_only=true`."""

import csv
import random

from benchmarks.measure import measure, scratch
from benchmarks.product import RECEIPTS
from benchmarks.tables import Findings, Table, Target

ROUNDS = 1
SIZES = {"small": (500_000, 100), "text": (5_000_000, 100), "questions": (500_000, 1000)}


def cost(characters: int, questions: int) -> tuple[float, float]:
    chance, words = random.Random(0), [f"word{n}" for n in range(5000)]
    sentences = [" ".join(chance.choices(words, k=11)) + "." for _ in range(characters // 100)]
    with scratch() as folder:
        (folder / "text.txt").write_text(" ".join(sentences))
        with (folder / "sheet.csv").open("w", newline="") as file:
            rows = ([f"{each[:50]}?", "x", each] for each in chance.sample(sentences, questions))
            csv.writer(file).writerows([["question", "answer", "evidence"], *rows])
        keys = (
            "qa.documents=text.txt",
            "qa.questions=sheet.csv",
            "retrieval_only=true",
            "tracking.enabled=false",
        )
        used = measure([*RECEIPTS, "run", "experiment=qa", *keys], folder, None)[0]
    return used.cpu, used.peak_mib


def run(rounds: int) -> Findings:
    found = {name: cost(*size) for name, size in SIZES.items()}
    yield Table(
        "Runs", ("characters", "questions", "CPU, s", "peak, MiB"), [(*SIZES[x], *found[x]) for x in found]
    )
    for name in ("text", "questions"):
        for place, what in enumerate(("time", "memory")):
            yield Target(
                f"ten times the {name}: {what}", found[name][place] / found["small"][place], "at most", 12
            )
