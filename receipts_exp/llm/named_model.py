"""When `name` is not the preset's own model, replace what the preset says of that model.

Models are looked up in the installed copy of genai-prices. Nothing is fetched.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from receipts_exp.events import Notice
from receipts_exp.llm.settings import ModelSettings
from receipts_exp.price import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider
_ALL_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
CAUTIOUS = {"input": 15, "output": 75, "long_after": None}
"""For a model with no known price. Few listed models cost more, and those are sold as premium ones."""
_REFUSED: dict[str, dict[str, Any]] = {
    r"gpt-(6(\.\d+)?-astra|6\.\d+-sol)": {"efforts": ["low", "medium", "high", "xhigh", "max"]},
    r"(chat)?gpt-[34]": {"takes_temperature": True},
    r"claude-haiku-4-5": {"efforts": []},
    r"(anthropic/)?claude-[a-z]+-5": {"takes_temperature": False},
}
"""By the start of a model's name, what its provider documents and the price table does not hold."""


_IGNORES_TEMPERATURE = re.compile(r"gemini-(3\.5-flash-lite|3\.([6-9]|\d\d)|[4-9])")


@dataclass(frozen=True)
class Listing:
    provider: str
    name: str
    price: Price
    context: int | None


def look_up(name: str, *addresses: str, anywhere: bool = True) -> Listing | None:
    """The model at the first of these addresses that lists it; failing that, if `anywhere`, at its maker."""
    from genai_prices.data import providers

    name = name.removeprefix("models/")  # as Google's own list gives them
    for candidates, listed_name in _places(providers, name, addresses, anywhere):
        models = ((each, each.find_model(listed_name, all_providers=providers)) for each in candidates)
        listings = [
            Listing(provider.name, model.id, price, model.context_window)
            for provider, model in models
            if model and (price := _price(model))
        ]
        if listings:
            return max(listings, key=lambda listing: (listing.price.input, listing.price.output))
    return None


def _places(
    providers: "list[Provider]", name: str, addresses: tuple[str, ...], anywhere: bool
) -> "Iterator[tuple[list[Provider], str]]":
    """Sets of providers to try in turn, each with the name that they know the model by."""
    for address in addresses:
        if address.startswith("https://router.huggingface.co/v1"):
            # `model:provider` pins a provider. A bare name may go to any of them.
            bare, _, pinned = name.partition(":")
            yield [each for each in providers if each.id in (pinned, f"huggingface_{pinned}")], bare
            yield [each for each in providers if re.match("huggingface_|openrouter", each.id)], bare
        else:
            yield [each for each in providers if re.match(each.api_pattern, address)][:1], name
    if anywhere:
        makers = [each for each in providers if each.model_match and each.model_match.is_match(name.lower())]
        yield makers[:1], name
        yield [each for each in providers if each.id == "openrouter" and "/" in name], name


def _now() -> datetime:
    return datetime.now(UTC)


def _price(model: "ModelInfo") -> Price | None:
    """The highest price of the next 24 hours, since some change with the hour. None if it is not by token."""
    now = _now()
    hours = (now + timedelta(hours=hour) for hour in range(25))
    when = max(hours, key=lambda hour: _rate(model.get_prices(hour), "input"))
    prices = model.get_prices(when)
    base, output = _rate(prices, "input"), _rate(prices, "output")
    if not (base and output) and any(vars(prices).values()):
        return None
    starts = [step.start for kind in ("input", "output") for step in _steps(prices, kind)]
    tiers = {variant.when.get("service_tier") for variant in model.price_variants or ()} - {None, "default"}
    at_tier = {tier: model.get_prices(when, {"service_tier": tier}) for tier in sorted(filter(None, tiers))}
    return Price(
        input=base,
        output=output,
        cached=_rate(prices, "cache_read") or None,
        cache_write_factor=_factor(_rate(prices, "cache_write"), base),
        # A price that rises in several steps is counted at its top from the first step on.
        long_after=min(starts, default=None),
        long_input_factor=_factor(_top_rate(prices, "input"), base),
        long_output_factor=_factor(_top_rate(prices, "output"), output),
        tier_factors={
            tier: round(max(_rate(each, "input") / base, _rate(each, "output") / output), 3)
            for tier, each in at_tier.items()
        },
    )


def _rate(prices: "ModelPrice", kind: str) -> float:
    """Dollars per million tokens for a short prompt; 0 if none is listed."""
    rate: Any = vars(prices).get(f"{kind}_mtok") or 0
    return float(getattr(rate, "base", rate))


def _steps(prices: "ModelPrice", kind: str) -> list[Any]:
    return list(getattr(vars(prices).get(f"{kind}_mtok"), "tiers", ()))


def _top_rate(prices: "ModelPrice", kind: str) -> float:
    return max((float(step.price) for step in _steps(prices, kind)), default=0)


def _factor(rate: float, base: float) -> float:
    return max(1, round(rate / base, 6)) if base else 1


@dataclass(frozen=True)
class NamedModel:
    settings: ModelSettings
    values: dict[str, Any]
    """The config that the settings were made from, with what was looked up."""
    looked_up: tuple[str, ...]
    """The keys whose values are not the preset's."""
    notices: tuple[Notice, ...]
    """To be given before any call."""


def named_model(
    values: Mapping[str, Any], preset: Mapping[str, Any], typed: Collection[str], role: str
) -> NamedModel:
    """Check a model's config, with the price and the window of the model that it names.

    `preset` is the built-in preset that the values began as; it is empty if there is none. `typed` has the
    keys that the command sets, such as `price.input`. Those, and any that differ from the preset, are kept.
    """
    own, usual = _flat(values), _flat(preset)
    inherited = {key for key, value in usual.items() if own.get(key) == value and key not in typed}
    name, address = str(values.get("name")), str(values.get("base_url"))
    is_free = not usual.get("price.input")  # a server of one's own, where a famous name costs nothing
    is_other = bool(preset) and name != preset["name"] and (not is_free or address.startswith("https:"))
    listing = look_up(name, address, preset["base_url"] or "", anywhere=not is_free) if is_other else None
    found: dict[str, Any] = {}
    if is_other:
        facts = _figures(listing, preset) | _fields(listing, preset, address)
        facts |= next((rules for start, rules in _REFUSED.items() if re.match(start, name)), {})
        found = {key: value for key, value in facts.items() if key in inherited}
    if listing is None and not found.keys() & {"price.input", "price.output"}:
        found.pop("price.long_after", None)  # an unlisted model is likely to have its siblings' surcharge
    values = _replaced(values, found)
    if listing is None and found.keys() & {"price.input", "price.output"}:
        values["price"]["is_guess"] = True
    elif found.keys() >= {"price.input", "price.output"}:
        values["price"]["is_listed"] = True
    model = ModelSettings.model_validate(values)

    notices = [*_ignored_settings(model, role)]
    if listing and found.keys() & {"price.input", "price.output", "context"}:
        notices.append(
            Notice(
                f"{role}.name={name} is counted at {_rates(model.price)}, with a window of {model.context:,} "
                f"tokens. What you did not set comes from genai-prices ({listing.provider}, {listing.name})."
            )
        )
    if is_other:
        unknown = inherited if listing is None else inherited - found.keys()
        notices += _unknown(model, unknown, preset["name"] or "a local model", role)
    if is_other and not listing and model.price.long_after and "price.long_after" in inherited:
        notices.append(
            Notice(
                f"{name} is taken to cost more past {model.price.long_after:,} prompt tokens, as "
                f"{preset['name']} "
                f"does. If it does not, set {role}.price.long_after=null."
            )
        )
    if listing or name == preset.get("name"):
        notices += _too_cheap(model, listing.price if listing else Price(**preset["price"]), role)
    return NamedModel(model, values, tuple(found), tuple(notices))


def _figures(listing: Listing | None, preset: Mapping[str, Any]) -> dict[str, Any]:
    """The price and the window of a model that is not the preset's own, by key."""
    if listing is None:
        # The preset's price is its provider's lowest, and a server of one's own may be at any address.
        guess = {f"price.{key}": value for key, value in CAUTIOUS.items()} if preset["price"]["input"] else {}
        return {**guess, "price.cached": None}
    figures = {f"price.{key}": value for key, value in listing.price.model_dump().items()}
    if listing.context:
        # A preset may stay under its listed window, for a reason that holds for models of the same window.
        own = look_up(preset["name"], preset["base_url"], anywhere=False) if preset["name"] else None
        figures["context"] = preset["context"] if own and own.context == listing.context else listing.context
    return figures


def _fields(listing: Listing | None, preset: Mapping[str, Any], address: str) -> dict[str, Any]:
    """The preset's rules for requests that may not hold for another model, each with its neutral value."""
    fields: dict[str, Any] = {"efforts": _ALL_EFFORTS} if preset["efforts"] else {}
    is_elsewhere = address.startswith("https:") and address.rstrip("/") != preset["base_url"]
    is_older = listing is not None and listing.price.cache_write_factor == 1
    # Other providers refuse OpenAI's own fields, and its models with free cache writes refuse the marker.
    if is_elsewhere:
        fields["store"] = None
    if preset["cache_marker"] == "prompt_cache_breakpoint" and (is_elsewhere or is_older):
        fields["cache_marker"] = None
    if preset["takes_temperature"] == "without_reasoning" and (is_elsewhere or listing is None):
        fields["takes_temperature"] = True
    if is_elsewhere or is_older:
        fields["takes_tools"] = True
    return fields


def _unknown(model: ModelSettings, keys: Collection[str], source: str, role: str) -> Iterator[Notice]:
    unset = [key for key in ("price.input", "price.output", "context") if key in keys]
    if not unset:
        return
    price = f"is counted at {'a cautious ' * model.price.is_guess}{_rates(model.price)}"
    said = [price] * (unset != ["context"])
    said += [f"keeps the window of {source} ({model.context:,} tokens)"] * ("context" in unset)
    then = " The true price then replaces that one, for stored calls too." * model.price.is_guess
    yield Notice(
        f"genai-prices lacks the figures of {model.name}, so it {' and '.join(said)}. "
        f"Set {', '.join(f'{role}.{key}' for key in unset)}.{then}",
        is_warning=True,
    )


def _too_cheap(model: ModelSettings, listed: Price, role: str) -> Iterator[Notice]:
    rates = ((key, getattr(model.price, key), getattr(listed, key)) for key in ("input", "output", "cached"))
    low = [
        f"{role}.price.{key}={rate:g} is under the listed ${least:g}"
        for key, rate, least in rates
        if rate is not None and least is not None and rate < least
    ]
    if low:
        yield Notice(
            f"{', and '.join(low)} per million tokens for {model.name}. Unless that is what you pay, "
            "the spend is counted too low and the cap will not hold.",
            is_warning=True,
        )


def _ignored_settings(model: ModelSettings, role: str) -> Iterator[Notice]:
    if model.temperature is not None and model.sent_temperature is None:
        yield Notice(f"{model.name} takes no temperature here, so {role}.temperature=0 is not sent.")
    if model.sent_temperature is not None and _IGNORES_TEMPERATURE.search(model.name):
        yield Notice(f"{model.name} is reported to ignore {role}.temperature.")
    if model.tier not in (None, "auto", "default", "standard_only", *model.price.tier_factors):
        yield Notice(
            f"No price is known for {role}.tier={model.tier}, so it is counted at "
            f"{model.price.tier_factor(model.tier):.0%} of the standard price. "
            f"Set +{role}.price.tier_factors.{model.tier}.",
            is_warning=True,
        )


def _rates(price: Price) -> str:
    return f"${price.input:g} in and ${price.output:g} out per million tokens"


def _flat(values: Mapping[str, Any]) -> dict[str, Any]:
    price = values.get("price")
    rates = price if isinstance(price, Mapping) else {}
    return {**values, **{f"price.{key}": value for key, value in rates.items()}}


def _replaced(values: Mapping[str, Any], found: Mapping[str, Any]) -> dict[str, Any]:
    replaced = {key: found.get(key, value) for key, value in values.items()}
    if isinstance(price := values.get("price"), Mapping):
        replaced["price"] = {key: found.get(f"price.{key}", value) for key, value in price.items()}
    return replaced
