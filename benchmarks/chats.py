"""Loading a chat, redacting it and cutting it into Snippets, at two sizes in each format.

The chats are made up. Times are the CPU time of that work alone, without start-up; the peak is the whole
process's. `python -m benchmarks.chats FILE` is the process that is measured.
"""

import csv
import datetime as dt
import json
import random
import sys
import textwrap
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from benchmarks.measure import MIB, Cost, measure, overall, require, scratch
from benchmarks.tables import Findings, Table, Target
from receipts_exp.conversation.chat_file import ChatFile
from receipts_exp.tasks.poems.snippets import cut_snippets

ROUNDS = 2
SMALL, LARGE = 100_000, 1_000_000
MOST_RATIO = 12
MOST_MIB = 2048
SENDERS = ("Zoë Lindqvist", "+44 7700 900412")
WORDS = ("the", "ferry", "is", "late", "again", "so", "bring", "soup", "and", "café", "keys", "tomorrow")
ENDINGS = ("\nand a second line", " 🍐", " at 10:30 for £12.50", " on 07700 900123", " to zoe@example.org")

Said = Iterator[tuple[dt.datetime, str, str]]


def said(count: int) -> Said:
    """Messages over ten years. One in ten has a line break, an emoji, a price or something to redact."""
    chance, start, step = random.Random(0), dt.datetime(2015, 1, 1), dt.timedelta(days=3650) / count
    for index in range(count):
        text = " ".join(chance.choices(WORDS, k=chance.randint(1, 16)))
        ending = chance.choice(ENDINGS) if chance.random() < 0.1 else ""
        yield (start + index * step).replace(microsecond=0), chance.choice(SENDERS), text + ending


def write_whatsapp(out: TextIO, messages: Said) -> None:
    out.writelines(f"{when:%d/%m/%Y, %H:%M} - {sender}: {text}\n" for when, sender, text in messages)


def write_telegram(out: TextIO, messages: Said) -> None:
    out.write('{\n "name": "Zoë",\n "type": "personal_chat",\n "id": 1,\n "messages": [')
    for index, (when, sender, text) in enumerate(messages):
        record = {
            "id": index,
            "type": "message",
            "date": when.isoformat(),
            "date_unixtime": str(int(when.replace(tzinfo=dt.UTC).timestamp())),
            "from": sender,
            "from_id": f"user{SENDERS.index(sender)}",
            "text": text,
            "text_entities": [{"type": "plain", "text": text}],
        }
        indented = textwrap.indent(json.dumps(record, ensure_ascii=False, indent=1), "  ")
        out.write(f"{',' if index else ''}\n{indented}")
    out.write("\n ]\n}\n")


def write_csv(out: TextIO, messages: Said) -> None:
    rows = csv.writer(out)
    rows.writerow(["timestamp", "sender", "text"])
    rows.writerows(messages)


WRITERS = {"whatsapp": write_whatsapp, "telegram": write_telegram, "csv": write_csv}


def run(rounds: int) -> Findings:
    rows = []
    for name, write in WRITERS.items():
        with scratch() as folder:
            paths = {count: folder / f"{name}-{count}" for count in (SMALL, LARGE)}
            for count, path in paths.items():
                with path.open("w", encoding="utf-8", newline="") as out:
                    write(out, said(count))
            taken = [[_cost(path, count) for count, path in paths.items()] for _ in range(rounds)]
            file_mib = paths[LARGE].stat().st_size / MIB
        small, large = map(overall, zip(*taken, strict=True))
        rows.append((name, file_mib, small.cpu, large.cpu, large.peak_mib))
        yield Target(f"{name}: time for ten times the Messages", large.cpu / small.cpu, "at most", MOST_RATIO)
        yield Target(f"{name}: peak, MiB", large.peak_mib, "under", MOST_MIB)
    yield Table(
        "CPU time by Messages", ("format", "file, MiB", f"{SMALL:,}, s", f"{LARGE:,}, s", "peak, MiB"), rows
    )


def _cost(path: Path, count: int) -> Cost:
    cost, printed = measure(["-m", __name__, path])
    seconds, messages, snippets = json.loads(printed)
    require(
        messages == count and snippets, f"{path.name} gave {messages:,} Messages and {snippets:,} Snippets."
    )
    return replace(cost, cpu=seconds)


def _load(path: Path) -> tuple[float, int, int]:
    source = ChatFile(path=str(path), giver=None, recipient=None, date_order=None, chat=None)
    start = time.process_time()
    conversation, _, _ = source.load(path.parent)
    snippets = cut_snippets(conversation.messages, letters=False)
    return time.process_time() - start, len(conversation.messages), len(snippets)


if __name__ == "__main__":
    print(json.dumps(_load(Path(sys.argv[1]))))
