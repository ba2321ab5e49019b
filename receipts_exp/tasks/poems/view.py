"""The Poem eval's parts of a page."""

import datetime as dt
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from receipts_exp.page import Block, Heading, Shown, Table, Text, Timeline, View, grade_blocks
from receipts_exp.task import Result
from receipts_exp.tasks.poems import position_view
from receipts_exp.tasks.poems.cut_reply import about_ids
from receipts_exp.tasks.poems.line_view import line_blocks, quote_findings
from receipts_exp.tasks.poems.planted import view as planted_view
from receipts_exp.tasks.poems.timeline import BUCKETS

_PICKERS = {"model": "the model", None: "not recorded"}


class PoemView(View):
    question = "timeline_coverage"
    outcomes = ("wrong-size",)
    count_key = "poems"
    shorter_prompt = "condition=sampled"

    def item(self, result: Result) -> float | None:
        """A planted target is known by its place."""
        return result.metrics.get("planted_depth")

    def fixed(self, group: Shown) -> set[str]:
        """Code names only real IDs, and writes no callback."""
        by_code = group.facts["picker"] not in ("model", None)
        return {"verification_rate", "note_callbacks", "callback_reach"} if by_code else set()

    def why_other_data(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
        if new.get("reading", 1) <= old.get("reading", 1):
            return None
        return (
            "This release corrects how chats are read and redacted. Unless you changed the file or its "
            f"settings, that is why its Snippets differ ({old['snippets']:,} then, {new['snippets']:,} now)."
        )

    def describe(self, group: Shown) -> str | None:
        share = group.facts["messages_read"] / group.facts["messages"]
        words = {"random": "random Snippets", "stratified": "Snippets spread by rule"}
        verb = {"model": "reading", "lexical": "matching words in"}.get(group.facts["picker"])
        if verb and group.facts["every_kth_day"] == 1:
            words["full"] = f"{verb} everything"
            words["last10"] = f"{verb} the last {share:.0%}"
            words["sampled"] = f"{verb} a spread {share:.0%}"
        return words.get(group.keys["condition"])

    def title(self, sample: str, result: Result) -> str:
        if "occasion" not in result.facets:
            return f"Poem {sample}"
        return (
            f"Poem {sample}: {result.facets['occasion']}, {result.detail['giver']} to "
            f"{result.detail['recipient']}"
        )

    def sample(self, result: Result) -> list[Block]:
        blocks = planted_view.asked(result)
        for part, line in enumerate(result.detail.get("lines", ())):
            blocks += [*line_blocks(line), *grade_blocks(result, part)]
        if unknown := result.detail.get("unknown_ids"):
            blocks.append(
                Text(f"Not verified: left out, as no Snippet has the ID: {', '.join(unknown)}", "warning")
            )
        return blocks

    def frames(self, result: Result) -> dict[str, list[dict[str, Any]]]:
        lines = enumerate(result.detail.get("lines", ()))
        return {"lines": [{"line": place, **line} for place, line in lines]}

    def reply(self, text: str, facts: Mapping[str, Any]) -> list[str]:
        return about_ids(text, facts["snippets_read"])

    def essence(self, result: Result) -> object:
        return [(line["snippet_id"], line["message_ordinal"]) for line in result.detail.get("lines", ())]

    def figures(self, group: Shown) -> dict[str, float | None]:
        return {
            "share_shown": group.facts["messages_read"] / group.facts["messages"],
            **overlap(group.completed),
        }

    def sections(self, groups: Sequence[Shown]) -> list[Block]:
        rows = []
        for group in groups:
            facts, figures = group.facts, self.figures(group)
            picker = _PICKERS.get(facts["picker"], f"code ({facts['picker']}), no language model")
            read = f"{facts['messages_read']:,} ({figures['share_shown']:.0%})", f"{facts['snippets_read']:,}"
            shares = (figures[f"overlap_{kind}_occasion"] for kind in ("same", "other"))
            rows.append([group.label, picker, *read, *("–" if s is None else f"{s:.0%}" for s in shares)])
        columns = (
            "group",
            "picked by",
            "Messages shown",
            "Snippets",
            "overlap, same Occasion",
            "other Occasion",
        )
        blocks: list[Block] = [
            Heading("What was read, and what was picked"),
            Table(columns, rows),
            Text(
                "Overlap is the share of Lines that two Poems of a group have in common. "
                "If the two columns agree, the Occasion makes no difference to the picks.",
                "aside",
            ),
        ]
        spans: dict[tuple[str, str], dict[str, list[dt.date]]] = defaultdict(dict)
        for group in groups:
            dates = [
                dt.date.fromisoformat(line["date"]) for r in group.completed for line in r.detail["lines"]
            ]
            spans[group.facts["first_date"], group.facts["last_date"]][group.label] = dates
        caption = "Where each group's Lines fall. The grid is the ten buckets of timeline coverage."
        for (first, last), strips in spans.items():
            blocks.append(
                Timeline(caption, dt.date.fromisoformat(first), dt.date.fromisoformat(last), strips, BUCKETS)
            )
        return [*planted_view.sections(groups), *blocks, *position_view.sections(groups)]

    def findings(self, groups: Sequence[Shown]) -> list[str]:
        return [*planted_view.findings(groups), *position_view.findings(groups), *quote_findings(groups)]

    def warnings(self, group: Shown) -> list[str]:
        return planted_view.warnings(group)


def overlap(poems: Sequence[Result]) -> dict[str, float | None]:
    """The Lines that two Poems share, over a Poem's mean length: for all pairs, and by Occasion."""
    lines = Counter(
        (poem.facets["occasion"], line["snippet_id"]) for poem in poems for line in poem.detail["lines"]
    )
    anywhere: Counter[str] = Counter()
    for (_, snippet_id), count in lines.items():
        anywhere[snippet_id] += count

    def pairs(counts: Mapping[Any, int]) -> int:
        return sum(math.comb(count, 2) for count in counts.values())

    def share(shared: int, among: int) -> float | None:
        return shared / among / (lines.total() / len(poems)) if among else None

    every, alike = math.comb(len(poems), 2), pairs(Counter(poem.facets["occasion"] for poem in poems))
    return {
        "overlap": share(pairs(anywhere), every),
        "overlap_same_occasion": share(pairs(lines), alike),
        "overlap_other_occasion": share(pairs(anywhere) - pairs(lines), every - alike),
    }
