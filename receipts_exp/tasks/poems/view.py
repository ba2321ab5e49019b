"""The Poem eval's parts of a page."""

import datetime as dt
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from statistics import fmean
from typing import Any

from receipts_exp.page import (
    LEFT_OUT,
    Bars,
    Block,
    Heading,
    Profile,
    Quote,
    Shown,
    Table,
    Text,
    Timeline,
    View,
    grade_blocks,
)
from receipts_exp.task import Result
from receipts_exp.tasks.poems.excerpt import BUCKETS
from receipts_exp.tasks.poems.lookup import HOW_TO_GET, NOT_AT_HAND, with_lines
from receipts_exp.tasks.poems.metrics import DEFINITIONS, crowding, overlap

_PICKERS = {"model": "the model", None: "not recorded"}
_ID = re.compile(r"\bs(\d{1,9})\b", re.ASCII)
_MOSTLY = 0.8
BINS = 50
_PLACES = {"opens_message": "open a Message", "early_in_quarter": "are in the first tenth of a quarter"}
BANDS = 5


class PoemView(View):
    question = "timeline_coverage"
    outcomes = ("wrong-size",)
    definitions = DEFINITIONS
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

    def is_edited_data(self, old: Mapping[str, Any], new: Mapping[str, Any], moved: Collection[str]) -> bool:
        """Apps give every export one name, so the file's path alone does not tell."""
        same_people = {old["giver"], old["recipient"]} == {new["giver"], new["recipient"]}
        same_span = (old["first_date"], old["last_date"]) == (new["first_date"], new["last_date"])
        return not moved and (same_people or same_span)

    def describe(self, group: Shown) -> str | None:
        share = group.facts["messages_read"] / group.facts["messages"]
        words = {"random": "random Snippets", "stratified": "Snippets spread by rule"}
        verb = {"model": "reading", "lexical": "matching words in"}.get(group.facts["picker"])
        if verb and group.facts["every_kth_day"] == 1:
            words["full"] = f"{verb} everything"
            words["last10"] = f"{verb} the last {share:.0%}"
            words["sampled"] = f"{verb} a spread {share:.0%}"
        return words.get(group.keys["condition"])

    def with_text(self, data: str, facts: Mapping[str, Any], result: Result) -> Result:
        return with_lines(data, facts, result)

    def title(self, sample: str, result: Result) -> str:
        if "occasion" not in result.facets:
            return f"Poem {sample}"
        return (
            f"Poem {sample}: {result.facets['occasion']}, {result.detail['giver']} to "
            f"{result.detail['recipient']}"
        )

    def sample(self, result: Result) -> list[Block]:
        blocks = planted_ask(result)
        for part, line in enumerate(result.detail.get("lines", ())):
            blocks += [*line_blocks(line), *grade_blocks(result, part)]
        if result.detail.get(NOT_AT_HAND):
            blocks.append(Text(HOW_TO_GET, "aside"))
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
        return [*planted_sections(groups), *blocks, *position_sections(groups)]

    def findings(self, groups: Sequence[Shown]) -> list[str]:
        return [*planted_findings(groups), *position_findings(groups), *quote_findings(groups)]

    def warnings(self, group: Shown) -> list[str]:
        return planted_warnings(group)


def line_blocks(line: Mapping[str, Any]) -> Iterator[Block]:
    remarks = ["Note dropped: it named an unknown callback."] if line["note"] is None else []
    if line["note"] and line["note"] != LEFT_OUT:
        remarks.append(f"Note: {line['note']}")
    remarks += [f"Calls back to {_cited(callback)}" for callback in line["callbacks"]]
    yield Quote(line["text"] or "(text left out)", _receipt(line), remarks)
    for quote in line.get("false_quotes", ()):
        yield Text(
            f"False quote: “{quote['words']}” is not in this Line or its callbacks. "
            + _whereabouts(quote["source"], line),
            "warning",
        )


def quote_findings(groups: Sequence[Shown]) -> Iterator[str]:
    for group in groups:
        quotes = [
            quote
            for poem in group.completed
            for line in poem.detail["lines"]
            for quote in line.get("false_quotes", ())
        ]
        if quotes:
            nowhere = sum(quote["source"] is None for quote in quotes)
            yield (
                f"{group.label} has false quotes in its Notes: {len(quotes) - nowhere} from elsewhere in the "
                f"Conversation, and {nowhere} found nowhere in it. `receipts show` marks each."
            )


def _whereabouts(source: Mapping[str, Any] | None, line: Mapping[str, Any]) -> str:
    if source is None:
        return "These words were found nowhere in the Conversation."
    if source["message_ordinal"] == line["message_ordinal"] and not source.get("invented"):
        return f"The words are elsewhere in the same Message: {_cited(source)}"
    return f"The words are in another Message: {_cited(source)}"


def _cited(line: Mapping[str, Any]) -> str:
    return f"{_receipt(line)}: {line['text']}" if line["text"] else _receipt(line)


def _receipt(line: Mapping[str, Any]) -> str:
    date = f"about {line['date']}" if line["approximate"] else line["date"]
    parts = line["sender"], date, f"Message {line['message_ordinal']}", line["snippet_id"]
    receipt = ", ".join(filter(None, parts))
    return f"INVENTED, model-written, and planted at: {receipt}" if line.get("invented") else receipt


def about_ids(text: str, snippets_shown: int) -> list[str]:
    """Sentences on how many IDs the text names, in what order, and how far it got."""
    named = [int(digits) for digits in _ID.findall(text)]
    real = [index for index in named if index < snippets_shown]
    if not named:
        return ["It names no Snippet ID."]
    count = f"It names {len(named):,} ID{'s' * (len(named) > 1)}, {len(set(named)):,} different"
    unknown = len(set(named) - set(real))
    found = [count + (f", of which {unknown:,} not in the Conversation." if unknown else ".")]
    if steps := [after > before for before, after in pairwise(index for index, _ in groupby(real))]:
        share = sum(steps) / len(steps)
        order = "in order" if share == 1 else "mostly in order" if share >= _MOSTLY else "not in order"
        found.append(f"They are {order}: {sum(steps):,} of {len(steps):,} steps go forward.")
    if real:
        last, furthest = real[-1], max(real)
        found.append(
            f"The last is s{last}, {(last + 1) / snippets_shown:.0%} of the way through the "
            f"{snippets_shown:,} Snippets shown"
            + (
                "."
                if last == furthest
                else f"; the furthest is s{furthest}, at {(furthest + 1) / snippets_shown:.0%}."
            )
        )
    return found


def position_sections(groups: Sequence[Shown]) -> list[Block]:
    caption = (
        "The share of each group's Lines in every fiftieth of the Snippets that it was shown. "
        "The grey line is chance, and each dashed line is the start of a quarter."
    )
    rows = [_bars(group) for group in groups if group.completed]
    return [Profile(caption, "position in the prompt", rows)] if rows else []


def position_findings(groups: Sequence[Shown]) -> Iterator[str]:
    crowded = {group.label: found for group in groups if (found := list(_crowding(group)))}
    for number, (label, found) in enumerate(crowded.items(), 1):
        caveat = (
            " That does not prove skimming, as openings may be better Lines: `experiment=planted` can tell."
            if number == len(crowded)
            else ""
        )
        yield f"The picks of {label} crowd at openings: {'; '.join(found)}.{caveat}"


def _indexes(group: Shown) -> list[int]:
    return [int(line["snippet_id"][1:]) for poem in group.completed for line in poem.detail["lines"]]


def _bars(group: Shown) -> Bars:
    total, indexes = group.facts["snippets_read"], _indexes(group)
    picked = Counter(BINS * index // total for index in indexes)
    shown = Counter(BINS * index // total for index in range(total))
    return Bars(
        group.label,
        [picked[bin] / len(indexes) for bin in range(BINS)],
        [shown[bin] / total for bin in range(BINS)],
        [start / total for start in group.facts.get("quarter_starts", ())],
    )


def _crowding(group: Shown) -> Iterator[str]:
    for name, place in _PLACES.items():
        if found := crowding(group.completed, name):
            yield f"{found[0]:.0%} of its Lines {place}, against {found[1]:.1%} by chance"


def planted_ask(poem: Result) -> list[Block]:
    if "asked" not in poem.detail:
        return []
    id, metrics = poem.detail["asked"]["snippet_id"], poem.metrics
    outcome = (
        "was not shown"
        if id is None
        else f"is {id}, and was {'' if metrics['planted_found'] else 'not '}found"
    )
    depth = f"{metrics['planted_depth']:.0%} of the way through"
    return [Text(f"Asked for: {poem.detail['asked']['cue']}. The plant, {depth}, {outcome}.", "aside")]


def planted_sections(groups: Sequence[Shown]) -> list[Block]:
    bands = {group.label: _bands(group) for group in groups if _planted(group)}
    if not bands:
        return []
    columns = [f"{band / BANDS:.0%}–{(band + 1) / BANDS:.0%}" for band in range(BANDS)]
    rows = [
        Bars(label, _shares(own, "planted_found"), _shares(own, "planted_shown"))
        for label, own in bands.items()
    ]
    caption = "The share of targets found by completed Poems. The grey line is the share that was shown."
    return [
        Heading("Planted memories found, by depth"),
        Table(["group", *columns], [[label, *map(_cell, own)] for label, own in bands.items()]),
        Text("Over completed Poems. Depth is the share of the whole Conversation before the plant.", "aside"),
        Profile(caption, "depth in the Conversation", rows),
    ]


def planted_findings(groups: Sequence[Shown]) -> Iterator[str]:
    for group in filter(_planted, groups):
        poems = group.completed
        found, shown, wrong = (_total(poems, f"planted_{name}") for name in ("found", "shown", "wrong"))
        by_depth = ", ".join(
            f"{_total(band, 'planted_found'):.0f}/{_total(band, 'planted_shown'):.0f}"
            for band in _bands(group)
        )
        yield (
            f"{group.label} was shown the target of {shown:.0f} of its {len(poems)} completed Poems, and "
            f"found {found:.0f} (by fifths of the Conversation: {by_depth}). "
            f"Wrong plants picked: {wrong:.0f}."
        )


def planted_warnings(group: Shown) -> list[str]:
    found, blind, wrong = (
        _total(group.completed, n) for n in ("planted_found", "chance_found", "planted_wrong")
    )
    if not found or not wrong or found > 2 * blind:
        return []
    return [
        f"It found {found:.0f} of its targets, but it picked {wrong:.0f} wrong plants too, and picking "
        f"as many blindly would find {blind:.1f}. That is no sign of reading."
    ]


def _planted(group: Shown) -> bool:
    return any("asked" in poem.detail for poem in group.completed)


def _bands(group: Shown) -> list[list[Result]]:
    return [
        [poem for poem in group.completed if int(BANDS * (poem.metrics["planted_depth"] or 0)) == band]
        for band in range(BANDS)
    ]


def _total(poems: Sequence[Result], metric: str) -> float:
    return sum(poem.metrics.get(metric) or 0 for poem in poems)


def _shares(bands: Sequence[Sequence[Result]], metric: str) -> list[float | None]:
    return [fmean(poem.metrics[metric] or 0 for poem in band) if band else None for band in bands]


def _cell(poems: Sequence[Result]) -> str:
    found, shown = _total(poems, "planted_found"), _total(poems, "planted_shown")
    return f"{found:.0f} of {len(poems)} ({shown:.0f} shown)" if poems else "–"
