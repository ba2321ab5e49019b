"""Does reading a chat grow linearly? Run `python benchmarks/chat_scale.py`; it exits 1 on a miss.

For each format, a made-up chat of 100,000 Messages and one of 1,000,000 are loaded, redacted and cut
into Snippets, each time in a new process. The larger may take at most 12 times as long, in under 2 GiB.
Times are CPU time, averaged over rounds that alternate the sizes. The least time would favour the
short run, which more often falls within a quiet moment of a shared machine.
"""

import argparse
import csv
import datetime as dt
import json
import random
import resource
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import TextIO

from receipts_exp.conversation.chat_file import ChatFile
from receipts_exp.tasks.poems.snippets import cut_snippets

GROWTH = 10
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


def measure(path: Path) -> dict[str, float]:
    """Load one file in this process."""
    source = ChatFile(path=str(path), giver=None, recipient=None, date_order=None, chat=None)
    start = time.process_time()
    conversation, _, _ = source.load(path.parent)
    snippets = cut_snippets(conversation.messages, letters=False)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {
        "seconds": seconds,
        "mib": peak,
        "messages": len(conversation.messages),
        "snippets": len(snippets),
    }


def measure_apart(path: Path, count: int) -> dict[str, float]:
    """Load one file in a new process, and check that all of it was read."""
    command = [sys.executable, __file__, "--measure", str(path)]
    result: dict[str, float] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    if result["messages"] != count or not result["snippets"]:
        sys.exit(f"{path.name} has {count:,} Messages, but gave {result}")
    return result


def compare(name: str, counts: tuple[int, int], rounds: int) -> bool:
    """Print one format's row, and say whether it meets both targets."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {count: Path(folder, f"{name}-{count}") for count in counts}
        for count, path in paths.items():
            with path.open("w", encoding="utf-8", newline="") as out:
                WRITERS[name](out, said(count))
        results = [[measure_apart(path, count) for count, path in paths.items()] for _ in range(rounds)]
        file_mib = paths[counts[1]].stat().st_size / 2**20
    small, large = (fmean(each[size]["seconds"] for each in results) for size in (0, 1))
    peak = max(each[1]["mib"] for each in results)
    met = large / small <= MOST_RATIO and peak < MOST_MIB
    cells = (f"{file_mib:.0f}", f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}", f"{peak:.0f}")
    print(f"| {name} | {' | '.join(cells)} | {'met' if met else 'MISSED'} |", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    parser.add_argument("--messages", type=int, default=1_000_000, help="the size of the larger chat")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure)))
        return 0
    small, large = arguments.messages // GROWTH, arguments.messages
    print(f"| format | file, MiB | {small:,}, s | {large:,}, s | ratio | peak, MiB | targets |")
    print("|---" * 7 + "|")
    met = [compare(name, (small, large), arguments.rounds) for name in arguments.formats]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
