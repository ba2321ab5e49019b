"""Conditions: what a picker is shown. Each is the target of a file in `conf/condition/`."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated

from pydantic import Field

from receipts_exp.conversation.messages import Message
from receipts_exp.settings import Settings
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tasks.poems.pickers import Picker, RandomPicker, StratifiedPicker


class Condition(Settings):
    """Shows everything, to the configured picker. A subclass changes either; its fields reach the label."""

    name: str

    def show(self, messages: Sequence[Message]) -> Sequence[Message]:
        return messages


class Baseline(Condition):
    """A condition with its own picker, which ignores the model and the prompt."""

    def picker(self, shown: Excerpt) -> Picker:
        return RandomPicker(shown)


class Stratified(Baseline):
    def picker(self, shown: Excerpt) -> Picker:
        return StratifiedPicker(shown)


class Tail(Condition):
    """The last share of the Messages, rounded up."""

    share: Annotated[float, Field(gt=0, le=1)]

    def show(self, messages: Sequence[Message]) -> Sequence[Message]:
        return messages[-self._count(messages) :]

    def _count(self, messages: Sequence[Message]) -> int:
        return math.ceil(Fraction(str(self.share)) * len(messages))  # as floats, 0.07 * 100 passes 7


class Sampled(Tail):
    """As many Messages as the tail has, evenly spaced from the first to the last."""

    def show(self, messages: Sequence[Message]) -> Sequence[Message]:
        count = self._count(messages)
        return [messages[step * (len(messages) - 1) // max(count - 1, 1)] for step in range(count)]
