"""Small BEAM conversations, in each of the shapes that the data set is published in."""

import importlib
import json
import re
import shutil
import sys
import textwrap
from pathlib import Path

import yaml

from receipts_exp.memories.history import Pair, Turn
from receipts_exp.settings import build
from receipts_exp.tasks.beam.dataset import DatasetSettings, open_dataset
from tests.support.judge import agent_and_judge

ROOT = Path(__file__).parents[3]
MODEL = "Xenova/all-MiniLM-L6-v2"
QUESTIONS = {
    "temporal_reasoning": [{"question": "When?", "rubric": ["in March"], "source_chat_ids": {"first": [0]}}],
    "abstention": [
        {"question": "My age?", "rubric": ["not said"], "difficulty": None},
        {"question": "My name?", "rubric": ["not said"]},
    ],
}


def opened(data_dir, **changes):
    """A dataset whose downloads, unless a test serves them, go to a closed loopback port."""
    settings = {"split": "100K", "limit": None, "limit_stimuli": None, "local_path": None}
    return open_dataset(DatasetSettings(**settings | {"base_url": "http://127.0.0.1:1"} | changes), data_dir)


def memory(name, **changes):
    """The memory that `conf/memory/<name>.yaml` describes."""
    spec = yaml.safe_load((ROOT / "conf/memory" / f"{name}.yaml").read_text(encoding="utf-8"))
    return build(spec | changes, "memory")


def primed(name, pairs, **changes):
    built = memory(name, **changes)
    for pair in pairs:
        built.remember(pair)
    return built


def pairs_of(*exchanges):
    """Pairs of (user's text, reply or None), with ids equal to their positions."""
    return [
        Pair(
            Turn(2 * n, 2 * n, "user", asked, None),
            None if reply is None else Turn(2 * n + 1, 2 * n + 1, "assistant", reply, None),
            None,
        )
        for n, (asked, reply) in enumerate(exchanges)
    ]


def batches(topic="tea"):
    """The Parquet shape: two dated batches, of two pairs and of one."""

    def turn(number, anchor=None):
        role, marker = ("assistant", "") if number % 2 else ("user", f" ->-> 1,{number}")
        content = f"{topic} {number}{marker}"
        return {"role": role, "id": number, "content": content, "time_anchor": anchor, "index": None}

    return [[turn(0, "March-15-2024"), turn(1), turn(2), turn(3)], [turn(4, "April-02-2024"), turn(5)]]


def numbered_batches(topic="tea"):
    """The repository's shape."""
    return [
        {"batch_number": number, "time_anchor": None, "turns": [turns[:2], turns[2:]]}
        for number, turns in enumerate(batches(topic), start=1)
    ]


def plans(topic="tea"):
    """The 10M shape."""
    empty = {f"plan-{number}": None for number in range(1, 11)}
    first, second = numbered_batches(topic)
    return [empty | {"plan-1": [first]}, empty | {"plan-10": [second]}]


def conversation(name="1", shape=batches, **changes):
    fields = {"conversation_id": name, "chat": shape(f"topic-{name}"), "probing_questions": repr(QUESTIONS)}
    return fields | changes


def write_folder(root, name):
    (root / name / "probing_questions").mkdir(parents=True)
    (root / name / "chat.json").write_text(json.dumps(numbered_batches(f"topic-{name}")))
    (root / name / "probing_questions/probing_questions.json").write_text(json.dumps(QUESTIONS))


def write_chats(path="mine.json", count=2, pairs=6):
    """Model-written conversations of 100 tokens a pair. Each has two probes, of which one cites turn 0."""

    def one(name):
        texts = [f"My cat is called Miso{name}.", "Noted. " * 50]
        for number in range(1, pairs):
            texts += [f"On day {number} of trip {name} I saw a heron.", "Lovely. " * 44]
        chat = [{"id": n, "role": ["user", "assistant"][n % 2], "content": t} for n, t in enumerate(texts)]
        chat[0]["time_anchor"] = "March-15-2024"
        probes = {
            "abstention": [{"question": "How old am I?", "rubric": ["not said"]}],
            "extraction": [
                {"question": "What is my cat called?", "rubric": ["Miso"], "source_chat_ids": [0]}
            ],
        }
        return {"conversation_id": name, "chat": chat, "probing_questions": probes}

    Path(path).write_text(json.dumps([one(str(number + 1)) for number in range(count)]))
    return ["task=beam", f"beam.local_path={path}"]


def write_memory(name, source, **keys):
    """A user's memory: the class `Mine` in `source`. Gives the words that choose it."""
    Path("mine/memory").mkdir(parents=True, exist_ok=True)
    Path(f"mine/{name}.py").write_text(textwrap.dedent(source))
    Path(f"mine/memory/{name}.yaml").write_text(yaml.safe_dump({"_target_": f"{name}.Mine", **keys}))
    forget_module(name)
    return ["--config-dir", "mine", f"memory={name}"]


def forget_module(name):
    """As if the next command ran in a new process."""
    sys.modules.pop(name, None)
    shutil.rmtree("mine/__pycache__", ignore_errors=True)
    importlib.invalidate_caches()


def is_priming(exchange):
    return exchange.sample.isdecimal()


def note_taker(exchange):
    """A script that answers `facts` and mem0 with the openings of the user's turns. It is no model."""
    if not is_priming(exchange):
        return agent_and_judge(exchange)
    read = exchange.body["messages"][-1]["content"].rpartition("## New Messages")[2]
    said = re.findall(r"^(?:\[(.*?)\] )?user: (.{1,120})", read, re.MULTILINE)
    facts = [{"date": date, "fact": text} for date, text in said]
    return exchange.answer(json.dumps({"facts": facts, "memory": [{"text": text} for _, text in said]}))
