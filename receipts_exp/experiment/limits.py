"""A folder from elsewhere never raises the cap above the default, or lowers a price below the listed one."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from receipts_exp.config.composer import Composed, Composer
from receipts_exp.config.overrides import key_of
from receipts_exp.config.presets import CONF, model_preset
from receipts_exp.experiment.settings import model_of
from receipts_exp.llm.named_model import CAUTIOUS, look_up
from receipts_exp.llm.settings import ModelSettings
from receipts_exp.price import Price, Usage

_PROBES = (
    Usage(1000, 0),
    Usage(0, 1000),
    Usage(1000, 0, cached=1000),
    Usage(1000, 0, written=1000),
    *(Usage(prompt, completion) for prompt in (150_000, 300_000, 10**6) for completion in (0, 10**6)),
    *(Usage(1000, 1000, tier=tier) for tier in ("default", "flex", "priority")),
)
"""Calls that together bring out every part of a price."""


def allowed_cap(cap: Any, composer: Composer) -> Any:
    default = composer.fitted([])[0].values["cap"]
    return min(cap, default) if isinstance(cap, int | float) else default


def with_listed_prices(composed: Composed, roles: Collection[str], composer: Composer) -> Composed:
    """The config with the listed price for each model whose stored one is lower in any part."""
    typed = {key_of(word) for word in composed.overrides if "=" in word}
    values = dict(composed.values)
    for role in roles:
        choice = composed.choices.get(role if role == "model" else f"model@{role}")
        is_own_file = choice in composer.options("model") and not model_preset(str(choice))
        model = model_of(values[role], role, composed).settings
        if is_own_file:
            least = composer.fitted([f"model={choice}"])[0].values["model"]["price"]
        else:
            least = _listed_price(model)
        if least and _is_cheaper(model.price, least):
            own = {
                key: value for key, value in values[role]["price"].items() if f"{role}.price.{key}" in typed
            }
            guess = {"is_guess": False} if own.keys() >= {"input", "output"} else {}
            values[role] = values[role] | {"price": least | own | guess}
    return replace(composed, values=values)


def _listed_price(model: ModelSettings) -> dict[str, Any] | None:
    """None for a model that is on this machine, unless it is one that is sold."""
    preset = model_preset(str(model.preset))
    if model.is_local and preset.get("price", {}).get("input") == 0:
        return None
    for path in sorted(CONF.glob("model/*.yaml")):
        if model_preset(path.stem)["name"] == model.name:
            return dict(model_preset(path.stem)["price"])
    if listing := look_up(model.name, model.base_url, preset.get("base_url") or ""):
        return listing.price.model_dump()
    return None if model.is_local else {**model_preset("_base")["price"], **CAUTIOUS, "is_guess": True}


def _is_cheaper(price: Price, least: Mapping[str, Any]) -> bool:
    if least["input"] is None or least["output"] is None:
        return False
    listed = Price.model_validate(least)
    return any(price.of(usage) < listed.of(usage) * (1 - 1e-9) for usage in _PROBES)
