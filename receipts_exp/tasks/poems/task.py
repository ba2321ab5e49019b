"""One group of Poems, made by a model or by a free picker."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from receipts_exp.task import Ask, GroupSpec, Rejected, Request, Result, TaskInfo
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.pickers import Picker
from receipts_exp.tasks.poems.poem import Poem, read_picks, verify
from receipts_exp.tasks.poems.scoring import Scorer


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
