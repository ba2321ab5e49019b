"""Documents that hold the codes of vaults, and a scripted reader of them."""

import csv
import json
import random
import re
from pathlib import Path

from tests.support.judge import is_judged

WORDS = ["river", "stone", "morning", "carried", "slowly", "beside", "ledger", "harvest", "winter", "gate"]


def reader(exchange):
    """It answers from its prompt alone, and grades by looking for the right answer. It is no model."""
    prompt = exchange.prompt
    if is_judged(exchange):
        response, right = (re.search(rf"<{tag}>\n(.*)\n", prompt)[1] for tag in ("response", "criterion"))
        return exchange.answer(json.dumps({"grade": int(right in response)}), completion=5)
    vault = re.search(r"Question: .*?(vault\d+)", prompt)[1]
    found = re.search(rf"The code of {vault} is (\w+)\.", prompt)
    return exchange.answer(found[1] if found else "I do not know.", completion=5)


def write_sheet(rows, path="questions.csv"):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([["question", "answer", "evidence", "category", "document"], *rows])


def write_reports(questions, characters):
    """Three files, with a code for each question. Gives the sheet's rows."""
    chance, rows = random.Random(0), []
    Path("reports").mkdir()
    for number in range(questions):
        fact = f"The code of vault{number} is pewter{number}."
        filler = (" ".join(chance.choices(WORDS, k=14)) + "." for _ in range(characters // questions // 98))
        with Path(f"reports/part {number % 3}.md").open("a") as file:
            file.write(f"{fact} {' '.join(filler)}\n\n")
        rows.append(
            [f"What is the code of vault{number}?", f"pewter{number}", fact, ["odd", "even"][number % 2], ""]
        )
    write_sheet(rows)
    return rows
