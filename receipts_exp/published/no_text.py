"""What may leave under `--no-text`. Numbers may. Text may only if it is listed here, or if we ship it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar

from receipts_exp.config.presets import EDITED, is_edited, shipped_words
from receipts_exp.config.stored import flat, nested
from receipts_exp.fingerprint import fingerprint
from receipts_exp.page import LEFT_OUT
from receipts_exp.published.poem_files import SHIPPED
from receipts_exp.published.traces import FROM_TRACES
from receipts_exp.reports.formats import short_setting
from receipts_exp.secrets import MASK
from receipts_exp.store.folder import Sitting
from receipts_exp.store.records import CHECK, NO_TEXT, Change, Correction, Group, Record, Reserve, Row, Settle
from receipts_exp.store.reviews import Item, Rating, Review, SampleId
from receipts_exp.store.run import Run
from receipts_exp.task import CONTROLS, Result
from receipts_exp.tasks.poems.task import without_text

R = TypeVar("R", Reserve, Settle)
_BUILT_IN = ("poems", "beam", "locomo", "qa", "needles")
"""Of any other task only the metrics leave, since even the keys of its details may be text."""
_OF_A_SAMPLE = {
    *("date", "snippet_id", "unknown_ids", "role", "history", "grade"),
    *("picker", "grader", "first_date", "last_date", "first_date_read", "last_date_read"),
}
_PEOPLE = ("giver", "recipient", "sender")
_OF_A_CALL = {"record", "call", "stage", "prefix", "budget_field", "process", "outcome", "cost_kind"}
_NAMES = {
    "model",
    "judge",
    "prompt",
    "model.name",
    "judge.name",
    "prompt.name",
    "package_version",
    "git_commit",
}
"""Settings whose values name a model, a prompt or a release."""
_OF_ENDPOINTS = {"stop", "length", "content_filter", "tool_calls", "default", "standard", "us", "global"}
_NUMBER = re.compile(r"[-+\d.e]*|true|false|null", re.IGNORECASE)


class NoText:
    """Strips a run's records. Text that tells groups or samples apart becomes a meaningless stand-in."""

    def __init__(self, run: Run, salt: str) -> None:
        """`salt` must not leave, or a guess at a hidden word could be checked."""
        self._salt, self._tasks = salt, {data.group.id: data.group.task.name for data in run.groups}
        self._edited = {x.group.id for x in run.groups if is_edited(run.folder.config(x.group))}
        self._are_built_in = set(self._tasks.values()) <= set(_BUILT_IN)
        self._people = _stand_ins([data.group for data in run.groups])

    def group(self, group: Group) -> Group:
        is_ours = group.task.name in _BUILT_IN
        traits = {key: value if key in _NAMES else self._hidden(value) for key, value in group.traits.items()}
        traits |= {key: self._person(group.traits[key]) for key in _PEOPLE if group.traits.get(key)}
        if traits.get("conversation") != group.traits.get("conversation"):
            traits["conversation"] = "file"
        if group.id in self._edited and "prompt" in traits:
            traits["prompt"] += EDITED
        keys = {k: v if is_ours and v == group.head else self._hidden(v) for k, v in group.keys.items()}
        changed = [f"{key}={short_setting(traits[key])}" for key in group.changed]
        parts = {key: self._id(repr(value)) for key, value in group.parts.items()}
        return replace(
            group,
            id=self._id(group.id),
            label=" ".join([next(iter(keys.values())), *changed]),
            task=group.task if is_ours else replace(group.task, view=None, caveats=()),
            keys=keys,
            traits=traits,
            parts=parts | {NO_TEXT: True},
            planned=tuple(map(self._sample, group.planned)),
            counts={},
            data=group.data if is_ours else self._id(group.data),
            marks=group.marks if is_ours else (),
            notes=tuple(note for note in group.notes if note == FROM_TRACES),
            credit=group.credit if is_ours else "",
            facts={
                k: v if k in _OF_A_SAMPLE else self._facts(k, v) for k, v in group.facts.items() if is_ours
            },
        )

    def config(self, config: Mapping[str, Any]) -> dict[str, Any]:
        return nested(
            {
                key: value if ".".join(key) in _NAMES or self._hidden(value) == value else MASK
                for key, value in flat(config).items()
                if set(key) <= shipped_words() | _NAMES | {"choices", "model@judge", "is_guess", "is_listed"}
                and (key[0] != "prompt" or key[-1] == "name")
            }
        )

    def sitting(self, sitting: Sitting) -> Sitting:
        samples = {self._id(group): count for group, count in sitting.samples.items()}
        return replace(sitting, arguments=tuple(map(_argument, sitting.arguments)), samples=samples)

    def row(self, row: Row) -> Row:
        """Of a group or, with a judge's grade, of a review."""
        result, task = row.result, self._tasks.get(row.group)
        detail = without_text(result.detail) if task == "poems" else result.detail
        stripped = Result(
            result.status,
            result.metrics,
            result.reason,
            _figures_only(result.reason, result.message),
            result.cluster and self._sample(result.cluster),
            result.facets
            if task in ("beam", "locomo")
            else {k: self._hidden(v) for k, v in result.facets.items()},
            self._blanked(detail) if task in (*_BUILT_IN, None) else {},
        )
        return Row(self._id(row.group), self._sample(row.sample), stripped, tuple(map(self._step, row.steps)))

    def record(self, record: Record) -> Record:
        if isinstance(record, Correction):
            changes = {id: Change(usd=each.usd, rates=each.rates) for id, each in record.changes.items()}
            return Correction(reason=record.reason, changes=changes, at=record.at)
        if isinstance(record, Settle):
            said = {key: getattr(record, key) for key in ("finish_reason", "tier", "region")}
            known = {key: word for key, word in said.items() if word in _OF_ENDPOINTS | shipped_words()}
            return _only_allowed(
                record,
                error=_figures_only(record.outcome, record.error),
                model=self._hidden(record.model),
                **known,
            )
        group = record.group if record.group == CHECK else self._id(record.group)
        own = {"group": group, "sample": self._sample(record.sample), "step": self._step(record.step)}
        return _only_allowed(record, model=record.model, request=record.request, **own)

    def review(self, review: Review) -> Review:
        items = (
            Item(
                self._sample(x.key), tuple(map(self._of_a_group, x.samples)), x.part, self._hidden(x.control)
            )
            for x in review.items
        )
        return Review(
            id=self._id(review.id),
            metric=review.metric,
            title=review.title if review.title in shipped_words() else review.metric,
            judge=review.judge,
            pair=tuple(map(self._id, review.pair)),
            scores=review.scores,
            controls={self._hidden(kind): right for kind, right in review.controls.items()},
            pass_share=review.pass_share,
            is_by_own_model=review.is_by_own_model,
            at=review.at,
            items=tuple(items),
        )

    def rating(self, rating: Rating) -> Rating:
        first, second = map(self._of_a_group, (rating.first, rating.second))
        return Rating(f"rater-{self._id(rating.rater)[:6]}", first, second, rating.choice, rating.saved)

    def _facts(self, key: str, value: Any) -> Any:
        if key == "snippets_by_sender":
            return {self._person(name): count for name, count in value.items()}
        return self._person(value) if key in _PEOPLE else self._hidden(value)

    def _person(self, name: str) -> str:
        return self._people.get(name) or str(self._hidden(name))

    def _blanked(self, value: Any, key: str = "") -> Any:
        if isinstance(value, Mapping):
            return {name: self._blanked(each, name) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._blanked(each, key) for each in value]
        if not (value and isinstance(value, str)) or key in _OF_A_SAMPLE:
            return value
        return self._person(value) if key in _PEOPLE else LEFT_OUT

    def _hidden(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(self._hidden, value))
        is_plain = (
            not value
            or isinstance(value, int | float)
            or (isinstance(value, str) and value in shipped_words())
        )
        return value if is_plain else f"text-{self._id(repr(value))[:6]}"

    def _id(self, text: str) -> str:
        return fingerprint({self._salt: text})

    def _sample(self, id: str) -> str:
        return id if self._are_built_in or id.isdecimal() or id in (CONTROLS, CHECK) else self._id(id)

    def _of_a_group(self, sample: SampleId) -> SampleId:
        return SampleId(self._id(sample.group), self._sample(sample.sample))

    def _step(self, step: str) -> str:
        return f"{self._id(step.partition('/')[0])}/{self._id(step)}"


def _stand_ins(groups: Sequence[Group]) -> dict[str, str]:
    """What each Sender is called. Only those of the Conversations that we ship keep their names."""
    public, private = dict[str, str](), dict[str, None]()
    for group in groups:
        for name in filter(None, map(group.facts.get, _PEOPLE)):
            if group.traits.get("conversation") in SHIPPED:
                public[name] = name
            else:
                private[name] = None
    return public | {name: f"Person {number}" for number, name in enumerate(private, 1)}


def _only_allowed(record: R, **own: Any) -> R:
    texts = (each.name for each in fields(record) if isinstance(getattr(record, each.name), str))
    blank: dict[str, Any] = {name: None for name in texts if name not in _OF_A_CALL}
    return replace(record, **blank | own)


def _figures_only(reason: str | None, message: str | None) -> str | None:
    """An endpoint's error may quote the prompt. Only the message of a wrong size is known not to."""
    return message if reason == "wrong-size" else None


def _argument(word: str) -> str:
    key, equals, value = word.partition("=")
    if not equals:
        return word if word.startswith("-") else MASK
    key = ".".join(part if part.lstrip("+~") in shipped_words() else MASK for part in key.split("."))
    is_plain = all(each in shipped_words() or _NUMBER.fullmatch(each) for each in value.split(","))
    return f"{key}={value if is_plain or key in _NAMES else MASK}"
