"""Questions with short right answers, asked about a history through a memory: `qa` and `locomo`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from receipts_exp.fingerprint import digest, fingerprint
from receipts_exp.grading.judge import CriterionJudge
from receipts_exp.grading.words import GRADERS
from receipts_exp.memories.agent import AgentPrompts, Answerer, Unasked, answer_probe, in_words
from receipts_exp.memories.history import Pair, Probe, Turn
from receipts_exp.memories.loading import MemoryClass
from receipts_exp.memories.priming import MemoryUnderTest, PrimedMemory, Worker
from receipts_exp.memories.questioning import (
    EVIDENCE_RECALL,
    MemorySettings,
    still_stands,
    ungraded,
    unjudged,
)
from receipts_exp.memories.view import MemoryView, recalled_blocks
from receipts_exp.page import LEFT_OUT, Block, Fold, Quote, Shown, Table, Text
from receipts_exp.prompting import fill
from receipts_exp.task import Ask, GroupSpec, Metric, Rejected, Request, Result, Setup, Stage, TaskInfo
from receipts_exp.tasks.documents import share_most_sentences

SCORE = Metric("score", "score", "share", percent=True)
_CAVEAT = "A question with no usable answer scores 0. One that was skipped or not judged is in no mean."
_NAMES = {"in_context": "reading everything", "no_memory": "reading nothing"}
_MOST_NAMED = 20
SKETCH = "sketch"
_NEAR = 30
"""Questions this close in the order are likely to be asked within the five minutes of a provider's cache."""
T = TypeVar("T")
Grader = Callable[[str, Probe], float]


@dataclass(frozen=True, eq=False)
class History:
    """A probe's `nuggets` are its right answers, of which any will do, and its `ability` is its category."""

    id: str
    turns: Sequence[Turn]
    probes: Sequence[Probe]

    @cached_property
    def digest(self) -> str:
        return digest(repr([(turn.text, turn.date) for turn in self.turns]))[:12]

    def pairs(self) -> list[Pair]:
        """Every turn stands alone as the user's, so that no memory favours one speaker or passage."""
        return [Pair(turn, None, turn.date) for turn in self.turns]


@dataclass(frozen=True)
class Questions:
    histories: Sequence[History]
    order: Sequence[str]
    """The probes' ids, which are unique over all histories."""
    source: str
    """Identifies the histories."""
    notes: tuple[str, ...] = ()
    credit: str = ""
    cluster_noun: str | None = None
    graders: Mapping[str, Grader] = field(default_factory=dict)
    """The data's own."""
    files: Mapping[str, str] = field(default_factory=dict)
    """By name, a hash of each document."""
    sketch: Sequence[int] = ()

    @cached_property
    def by_history(self) -> list[str]:
        """The ids with each history's together, so that its text is still in the provider's cache."""
        homes = {probe.id: history for history in self.histories for probe in history.probes}
        batches = defaultdict(list)
        for id in self.order:
            batches[homes[id]].append(id)
        return [id for batch in batches.values() for id in batch]

    @cached_property
    def versions(self) -> dict[str, str]:
        """By id, a hash of all that is known of a probe."""
        probes = (each for history in self.histories for each in history.probes)
        return {
            x.id: digest(repr((x.ability, x.question, x.nuggets, sorted(x.evidence))))[:12] for x in probes
        }


class Prompts(AgentPrompts):
    grade: str

    def for_grade(self, question: str, answer: str, right: str) -> str:
        return fill(self.grade, "prompt.grade", {"question": question, "answer": answer, "right": right})

    def check(self) -> None:
        super().check()
        self.for_grade("question", "answer", "right")


@dataclass(frozen=True)
class _About:
    """Calls are known by their own history alone, so a change to another document costs nothing."""

    history: str
    model: Ask

    async def ask(self, request: Request, parse: Callable[[str], T]) -> T:
        return await self.model.ask(replace(request, step=f"{self.history}-{request.step}"), parse)


@dataclass(frozen=True)
class QuestionTask:
    info: TaskInfo
    spec: GroupSpec
    questions: Questions
    tested: Callable[[], MemoryUnderTest]
    agent: Answerer | None
    """None measures evidence recall alone."""
    grader: Grader | CriterionJudge
    has_controls: bool
    code: str | None

    def keeps(self, stored: Result) -> bool:
        is_current = stored.detail.get("version") in self._versions
        return is_current and still_stands(stored, self.code, needs_controls=self.has_controls)

    async def ask_controls(self, model: Ask) -> None:
        if self.has_controls and isinstance(self.grader, CriterionJudge):
            await self.grader.controls(model)

    @cached_property
    def _versions(self) -> set[str]:
        return {f"{id} {version}" for id, version in self.questions.versions.items()}

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {each.id: each.digest for each in self.questions.histories}

    def samples(self) -> Iterator[tuple[str, Unasked]]:
        """A history's memory is let go after its last question."""
        tested, primed = self.tested(), dict[History, PrimedMemory]()
        homes = {
            probe.id: (history, probe) for history in self.questions.histories for probe in history.probes
        }
        lasts = {homes[id][0]: id for id in self.spec.samples}
        order = [homes[id][0] for id in self.spec.samples]
        for place, id in enumerate(self.spec.samples):
            if tested.broken_by is not None:
                return
            history, probe = homes[id]
            primed[history] = primed.get(history) or PrimedMemory(history, tested)
            has_neighbours = order[max(place - _NEAR, 0) : place + _NEAR].count(history) > 1
            memory = primed.pop(history) if lasts[history] == id else primed[history]
            yield id, Unasked(memory, probe, has_neighbours)

    async def solve(self, sample: Unasked, model: Ask) -> Result:
        reads = self._digests[sample.memory.entry.id] if self.spec.keys["memory"] != "no_memory" else ""
        asked, answer = await answer_probe(sample, self.agent, _About(reads, model))
        probe, version = asked.probe, self.questions.versions[asked.probe.id]
        about = Result(
            "completed",
            cluster=asked.conversation if self.info.cluster_noun else None,
            facets={"category": probe.ability or "none"} if self.info.breakdown else {},
            detail={
                "question": probe.question,
                "right": list(probe.nuggets),
                "history": asked.conversation,
                "version": f"{probe.id} {version}",
            },
        )
        result = ungraded(asked, answer, about, [SCORE] if self.agent else [], self.code)
        if not isinstance(answer, str):
            return result
        answer = in_words(answer, probe)
        if not isinstance(self.grader, CriterionJudge):
            return replace(result, metrics={SCORE.name: self.grader(answer, probe), **result.metrics})
        case = probe.question, answer, "\nOR\n".join(probe.nuggets)
        try:  # groups that give the same answer share its grade
            score = await self.grader.grade(f"grade-{digest(repr(case))[:12]}", case, model)
        except Rejected as error:
            return unjudged(result, error)
        controls = await self.grader.controls(model) if self.has_controls else {}
        return replace(result, metrics={SCORE.name: score, **result.metrics}, detail=result.detail | controls)


class QuestionSettings(MemorySettings):
    prompt: Prompts
    grader: str

    def _task(self, name: str, questions: Questions, setup: Setup) -> QuestionTask:
        made, data = MemoryClass(self.memory, {"any_script": True}), {"source": questions.source}
        stages, agent = (
            self._memory_stages(made, {}),
            None if self.retrieval_only else self._answerer(setup, {}),
        )
        judge = Stage("judge", "judge", {"prompt": digest(self.prompt.grade)})
        is_judged = bool(agent) and self.grader == "judge"
        info = TaskInfo(
            name,
            "question",
            (replace(SCORE, by_judge=is_judged), EVIDENCE_RECALL) if agent else (EVIDENCE_RECALL,),
            (_CAVEAT,) if agent else (),
            paired=True,
            cluster_noun=questions.cluster_noun,
            breakdown="category" if any(x.ability for h in questions.histories for x in h.probes) else None,
            baselines=("no_memory",),
            view="receipts_exp.tasks.questions.QuestionView",
            subject="in_context",
        )
        order = questions.order if setup.may_stop_early else questions.by_history
        spec = GroupSpec(
            keys={},
            parts={**data, "grader": self.grader if agent else None},
            samples=order,
            random_order=None if list(order) == list(questions.order) else questions.order,
            stages=[*stages, *([agent.stage] if agent else []), *([judge] if is_judged else [])],
            data=fingerprint(data if questions.cluster_noun else data | questions.versions),
            notes=questions.notes,
            credit=questions.credit,
            facts={"grader": self.grader, "files": dict(questions.files), SKETCH: list(questions.sketch)},
            clusters=len(questions.histories) if questions.cluster_noun else None,
            is_exhaustive=not questions.cluster_noun,
        )
        worker, code = setup.once(Worker, Worker), made.code()
        return QuestionTask(
            info,
            self._with_memory(spec, made),
            questions,
            lambda: MemoryUnderTest(self.memory["name"], made, {each.name: each for each in stages}, worker),
            agent,
            CriterionJudge(judge, self.prompt.for_grade)
            if is_judged
            else questions.graders.get(self.grader) or self._by_words,
            is_judged and self.judge_controls,
            code,
        )

    def _by_words(self, answer: str, probe: Probe) -> float:
        return max(GRADERS[self.grader](answer, right) for right in probe.nuggets)


class QuestionView(MemoryView):
    def title(self, sample: str, result: Result) -> str:
        return str(result.detail.get("question") or f"Question {sample}")

    def why_other_data(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
        names = sorted({name for name, _ in old.get("files", {}).items() ^ new["files"].items()})
        return f"In qa.documents, these differ: {', '.join(names[:_MOST_NAMED])}." if names else None

    def is_edited_data(self, old: Mapping[str, Any], new: Mapping[str, Any], moved: Collection[str]) -> bool:
        then, now = old.get("files", {}), new["files"]
        if not now:
            return not moved
        if then == now or "qa.documents" in moved:
            return bool(then == now)
        if SKETCH not in old:  # as in an export, or an earlier release's run
            return bool(then.keys() & now.keys())
        is_subset = then.items() <= now.items() or now.items() <= then.items()
        return is_subset or share_most_sentences(old[SKETCH], new[SKETCH])

    def describe(self, group: Shown) -> str | None:
        return _NAMES.get(group.keys["memory"])

    def sample(self, result: Result) -> list[Block]:
        detail = result.detail
        answer: list[Block] = [Quote(detail["answer"], "the model")] if "answer" in detail else []
        grade = Text(f"{_right(result)} Grade: {_grade(result)}.")
        return [*answer, grade, *(recalled_blocks(detail) if "recalled" in detail else ())] if detail else []

    def side_by_side(self, sample: str, results: Mapping[str, Result]) -> Fold:
        known = max(results.values(), key=lambda each: "question" in each.detail)
        rows = [[name, each.detail.get("answer", "–"), _grade(each)] for name, each in results.items()]
        differ = "the groups disagree" * (len({row[2] for row in rows}) > 1)
        return Fold(
            self.title(sample, known),
            [Text(_right(known)), Table(("group", "answer", "grade"), rows)],
            differ,
        )

    def run_warnings(self, groups: Sequence[Shown]) -> list[str]:
        scores = {group.label: group.means.get(SCORE.name) or 0 for group in groups}
        known = max(
            (scores[group.label] for group in groups if group.keys["memory"] == "no_memory"), default=0
        )
        if len(groups) < 2 or known <= max(scores.values()) / 2:
            return []
        return [
            f"Reading nothing, the model already scores {known:.0%}, against {max(scores.values()):.0%} at "
            "best. So most of the score shows what it knew or can guess, and not what it read."
        ]


def _right(result: Result) -> str:
    return f"Right: {' | '.join(result.detail.get('right', [LEFT_OUT]))}."


def _grade(result: Result) -> str:
    name = SCORE.name if SCORE.name in result.metrics else EVIDENCE_RECALL.name
    if result.status != "completed" or (value := result.metrics.get(name)) is None:
        return result.status if result.status != "completed" else "–"
    return f"{value:.0%}" + " of the evidence" * (name != SCORE.name)
