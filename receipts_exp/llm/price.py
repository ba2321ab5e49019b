"""Tokens to dollars."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from receipts_exp.settings import Settings

MILLION = 1_000_000
Factor = Annotated[float, Field(ge=1)]


@dataclass(frozen=True)
class Usage:
    """What an endpoint reports. Cached and written tokens are part of the prompt, reasoning of the rest."""

    prompt: int
    completion: int
    reasoning: int | None = None
    cached: int = 0
    written: int = 0
    usd: float | None = None


class Price(Settings):
    """Dollars per million tokens. Surcharges are factors, so they follow a changed price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached: NonNegativeFloat | None
    cache_write_factor: Factor
    long_after: PositiveInt | None
    long_input_factor: Factor
    long_output_factor: Factor

    def rates(self, prompt_tokens: int) -> tuple[float, float]:
        """Dollars per prompt token and per completion token, for a prompt of this size."""
        if self.long_after is not None and prompt_tokens > self.long_after:
            return (
                self.input * self.long_input_factor / MILLION,
                self.output * self.long_output_factor / MILLION,
            )
        return self.input / MILLION, self.output / MILLION

    def of(self, usage: Usage) -> float:
        rate_in, rate_out = self.rates(usage.prompt)
        cached = min(usage.cached, usage.prompt)
        written = min(usage.written, usage.prompt - cached)
        discount = self.cached / self.input if self.cached is not None and self.cached < self.input else 1
        weighted = usage.prompt - cached - written + cached * discount + written * self.cache_write_factor
        return weighted * rate_in + usage.completion * rate_out

    def worst(self, prompt_tokens: int, completion_tokens: int) -> float:
        """The most that a call within these sizes can cost."""
        return self.of(Usage(prompt_tokens, completion_tokens, written=prompt_tokens))
