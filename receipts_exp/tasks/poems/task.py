"""One group of Poems, made by a model or by a free picker, and scored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from receipts_exp.task import Ask, GroupSpec, Rejected, Request, Result, TaskInfo
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.metrics import PoemMetric, Source, checked_quotes, find_source
from receipts_exp.tasks.poems.pickers import Picker
from receipts_exp.tasks.poems.poem import Line, Poem, read_picks, verify
from receipts_exp.tasks.poems.snippets import Invented, Snippet

CAVEATS = (
    "Verification shows that the IDs are real, and the words that a Note quotes are looked up. "
    "The rest of a Note is checked only by `receipts judge`.",
    "A failed Poem scores 0. These metrics measure spread and form; `receipts rate` asks if a Poem is good.",
)


@dataclass(frozen=True)
class Scorer:
    whole: Excerpt
    giver: str
    recipient: str
    metrics: Sequence[PoemMetric]

    @property
    def info(self) -> TaskInfo:
        metrics = tuple(each.metric for each in self.metrics)
        return TaskInfo("poems", "Poem", metrics, CAVEATS, baselines=("random", "stratified"))

    def result(self, occasion: str, outcome: Poem | Rejected) -> Result:
        poem = outcome if isinstance(outcome, Poem) else Poem(())
        values = {each.metric.name: each.rule(poem, self.whole) for each in self.metrics}
        metrics = {name: None if value is None else float(value) for name, value in values.items()}
        facets, detail = {"occasion": occasion}, {"giver": self.giver, "recipient": self.recipient}
        if isinstance(outcome, Rejected):
            return Result("failed", metrics, outcome.reason, outcome.message, facets=facets, detail=detail)
        lines = [
            {
                **_receipt(line.id, line.snippet),
                "note": line.note,
                "callbacks": [_receipt(*callback) for callback in line.callbacks],
                **self._false_quotes(line, poem.shown or self.whole),
            }
            for line in poem.lines
        ]
        found = {"verified": poem.verified, "unknown_ids": list(poem.unknown_ids), "lines": lines}
        return Result("completed", metrics, facets=facets, detail={**detail, **found})

    def _false_quotes(self, line: Line, shown: Excerpt) -> dict[str, Any]:
        quotes = []
        for span in dict.fromkeys(span for span, is_true in checked_quotes(line) if not is_true):
            source = find_source(span, line, shown, self.whole)
            quotes.append({"words": span, "source": source and _source_receipt(source)})
        return {"false_quotes": quotes} if quotes else {}


def without_text(detail: dict[str, Any]) -> dict[str, Any]:
    """A result's detail with figures only: IDs, dates and Senders, but no Snippet and no Note."""
    if "lines" not in detail:
        return detail
    lines = [
        {
            **{key: value for key, value in line.items() if key != "false_quotes"},
            "text": None,
            "note": line["note"] and "",
            "callbacks": [{**callback, "text": None} for callback in line["callbacks"]],
        }
        for line in detail["lines"]
    ]
    # What a model wrote in place of an ID could be anything.
    return {**detail, "lines": lines, "unknown_ids": ["unknown"] * len(detail["unknown_ids"])}


def _source_receipt(source: Source) -> dict[str, Any]:
    return _receipt(source.id, source.snippet or Snippet(source.message, ""))


def _receipt(snippet_id: str | None, snippet: Snippet) -> dict[str, Any]:
    message = snippet.message
    return {
        "snippet_id": snippet_id,
        "message_ordinal": message.ordinal,
        "sender": message.sender,
        "date": message.date.isoformat(),
        "approximate": message.approximate,
        "text": snippet.text,
        **({"invented": True} if isinstance(snippet, Invented) else {}),
    }


@dataclass(frozen=True)
class PoemTask:
    spec: GroupSpec
    scorer: Scorer
    shown: Excerpt
    occasions: Sequence[str]
    picker: Picker | Mapping[str, Request]
    """A free picker, or the model's request for each Occasion."""
    enforce_size: bool = True

    @property
    def info(self) -> TaskInfo:
        return self.scorer.info

    def samples(self) -> Iterator[tuple[str, int]]:
        return ((name, int(name)) for name in self.spec.samples)

    async def solve(self, sample: int, model: Ask) -> Result:
        occasion = self.occasions[sample % len(self.occasions)]
        try:
            if isinstance(self.picker, Mapping):
                poem = await model.ask(self.picker[occasion], self._parse)
            else:
                poem = verify(self.picker.pick(sample, occasion), self.shown, enforce_size=True)
        except Rejected as failure:
            return self.scorer.result(occasion, failure)
        return self.scorer.result(occasion, poem)

    def _parse(self, answer: str) -> Poem:
        return verify(read_picks(answer), self.shown, enforce_size=self.enforce_size)
