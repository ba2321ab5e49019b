"""The parts of a page for any task with a memory: what it recalled and took, and its judge's controls."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from receipts_exp.grading.judge import PASS_SHARE, in_words, objection, total
from receipts_exp.memories.effort import TIMINGS, memory_figures, memory_warnings
from receipts_exp.page import Block, Bullets, Fold, Heading, Shown, Table, Text, View
from receipts_exp.task import CONTROLS, Result

_COLUMNS = {
    "tokens_shown": ("tokens shown", "{:,.0f}"),
    "most_tokens_in_a_recall": ("most in one recall", "{:,.0f}"),
    "seconds_to_prime": ("seconds to prime", "{:,.2f}"),
    "seconds_to_recall": ("seconds to recall", "{:,.3f}"),
    "usd_to_prime": ("cost of priming", "${:,.4f}"),
}


_DEFINITIONS = {
    "score": "The grade of an answer, from 0 (wrong) to 1 (right).",
    "evidence_recall": "The share of a question's evidence that the memory showed to the model.",
}


class MemoryView(View):
    definitions = _DEFINITIONS

    def essence(self, result: Result) -> object:
        return result.metrics, {
            k: v for k, v in result.detail.items() if k not in (*TIMINGS, "code", "controls")
        }

    def figures(self, group: Shown) -> dict[str, float | None]:
        right, asked = total(_tallies(group))
        return {**memory_figures(group), "controls_right": right / asked if asked else None}

    def warnings(self, group: Shown) -> list[str]:
        doubt = _objection(group)
        return [
            *([f"No verdict on its score: {doubt}. {_controls(group)}"] if doubt else []),
            *memory_warnings(group),
        ]

    def findings(self, groups: Sequence[Shown]) -> list[str]:
        judged = (
            group
            for group in groups
            if group.facts.get("grader", "judge") == "judge"
            and any("score" in x.metrics for x in group.completed)
        )
        return list(dict.fromkeys(map(_controls, judged)))

    def sections(self, groups: Sequence[Shown]) -> list[Block]:
        figures = {group.label: memory_figures(group) for group in groups}
        rows = [
            [
                label,
                *("–" if own[key] is None else form.format(own[key]) for key, (_, form) in _COLUMNS.items()),
            ]
            for label, own in figures.items()
            if own["tokens_shown"] is not None
        ]
        if not rows:
            return []
        return [
            Heading("What each memory takes"),
            Table(["group", *(title for title, _ in _COLUMNS.values())], rows),
            Text(
                "Priming is a mean for each history; tokens shown and recall are means for each "
                "completed question. A token is four characters. Seconds are the memory's own on the machine "
                "that ran it, plus those of its model calls taken one after another.",
                "aside",
            ),
        ]


def _tallies(group: Shown) -> dict[str, Sequence[int]]:
    return dict(group.facts.get(CONTROLS, {}))


def _objection(group: Shown) -> str | None:
    return objection(_tallies(group).values(), PASS_SHARE)


def _controls(group: Shown) -> str:
    return in_words(_tallies(group)) + " judge_controls=true asks ten." * (not _tallies(group))


def recalled_blocks(detail: Mapping[str, Any]) -> Iterator[Block]:
    items, count, cited = detail["recalled"], detail["recalled_count"], detail["cited"]
    if "queries" in detail:
        yield Bullets(
            [f"Searched for: {query}" for query in detail["queries"]] or ["The agent did not search."]
        )
    turns = [item for item in items if "role" in item]
    only_strings = items and not turns
    if not only_strings and (missed := sorted(set(cited) - {turn["id"] for turn in turns})):
        yield Text(f"Cited turns that were not recalled: {', '.join(map(str, missed))}.")
    if not count:
        yield Text("Nothing was recalled.", "aside")
        return
    summary = (
        f"Recalled: {count:,} {'item' if count == 1 else 'items'}, {sum(detail['tokens_shown']):,} tokens"
    )
    if len(items) < count:
        summary += "; only the first few and any cited turns are listed"
    rows = [(_name(item), "cited" if item.get("id") in cited else "", item["text"]) for item in items]
    table = Table(("turn", "evidence", "opening"), rows) if turns else Bullets([row[2] for row in rows])
    yield Fold(summary, [table])


def _name(item: Mapping[str, Any]) -> str:
    return " ".join(str(item[key]) for key in ("id", "role") if item.get(key) is not None) or "text"
