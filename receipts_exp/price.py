"""Tokens to dollars. Calls, corrections, forecasts and what-ifs are all priced by `Price.of`."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated

from pydantic import Field, PositiveInt

from receipts_exp.settings import Settings

MILLION = 1_000_000
Dollars = Annotated[float, Field(ge=0, le=MILLION)]
Factor = Annotated[float, Field(ge=1, le=1000)]
_REGION_FACTOR = 1.1
"""Anthropic's for inference in the US only, which a workspace may have as its default."""
_USUAL_SURCHARGES = {"priority": 2.0, "fast": 2.0}
"""For a tier that a model's price does not list. A discount is never assumed."""


@dataclass(frozen=True)
class Usage:
    """What an endpoint reports. Cached and written tokens are part of the prompt, reasoning of the rest."""

    prompt: int
    completion: int
    reasoning: int | None = None
    cached: int = 0
    written: int = 0
    usd: float | None = None
    tier: str | None = None
    """The service tier that the reply names."""
    region: str | None = None
    """Named only if the call was kept within it, which costs more."""


class Price(Settings):
    """Dollars per million tokens. Surcharges are factors, so they follow a changed price."""

    input: Dollars
    output: Dollars
    cached: Dollars | None
    cache_write_factor: Factor
    long_after: PositiveInt | None
    long_input_factor: Factor
    long_output_factor: Factor
    tier_factors: dict[str, Annotated[float, Field(gt=0, le=1000)]] = Field(default_factory=dict)
    asked_tier: str | None = Field(default=None, exclude=True)
    """The service tier that requests ask for. `ModelSettings` fills it in, and the next field too."""
    possible_region: str | None = Field(default=None, exclude=True)
    is_guess: bool = Field(default=False, exclude=True)
    """The model is not listed, and the user has not given its price."""
    is_listed: bool = Field(default=False, exclude=True)
    """It was looked up. Listed prices change, so a resumed run looks it up again."""

    @staticmethod
    @cache
    def plain(input_rate: float, output_rate: float) -> "Price":
        """From dollars per token, as the journal has them."""
        factors = dict.fromkeys(("cache_write_factor", "long_input_factor", "long_output_factor"), 1)
        rates = {"input": input_rate * MILLION, "output": output_rate * MILLION}
        return Price.model_validate({**rates, **factors, "cached": None, "long_after": None})

    def rates(self, prompt_tokens: int) -> tuple[float, float]:
        """Dollars per prompt token and per completion token, for a prompt of this size."""
        if self.long_after is not None and prompt_tokens > self.long_after:
            return (
                self.input * self.long_input_factor / MILLION,
                self.output * self.long_output_factor / MILLION,
            )
        return self.input / MILLION, self.output / MILLION

    def of(self, usage: Usage) -> float:
        """At the tier that the reply names. If it names none, no discount is counted."""
        factor = self.tier_factor(usage.tier) if usage.tier else max(1, self.tier_factor(self.asked_tier))
        return self._at_standard_tier(usage) * factor

    def worst(self, prompt_tokens: int, completion_tokens: int) -> float:
        """The most that a call within these sizes can cost.

        A request for one tier may be served at the standard one. With no tier asked for, the account's own
        setting decides, and that may be the dearest.
        """
        tiers = self.tier_factors if self.asked_tier in (None, "auto") else [self.asked_tier]
        usage = Usage(prompt_tokens, completion_tokens, written=prompt_tokens, region=self.possible_region)
        return self._at_standard_tier(usage) * max([1, *map(self.tier_factor, tiers)])

    def tier_factor(self, tier: str | None) -> float:
        return (_USUAL_SURCHARGES | self.tier_factors).get(tier or "", 1)

    def _at_standard_tier(self, usage: Usage) -> float:
        rate_in, rate_out = self.rates(usage.prompt)
        cached = min(usage.cached, usage.prompt)
        written = min(usage.written, usage.prompt - cached)
        discount = self.cached / self.input if self.cached is not None and self.cached < self.input else 1
        weighted = usage.prompt - cached - written + cached * discount + written * self.cache_write_factor
        return (weighted * rate_in + usage.completion * rate_out) * (_REGION_FACTOR if usage.region else 1)
