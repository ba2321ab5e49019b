"""A model's price and window follow its name."""

import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from receipts_exp.config.presets import model_preset
from receipts_exp.errors import InputError
from receipts_exp.llm import named_model as price_table
from receipts_exp.llm.faults import Fault
from receipts_exp.llm.named_model import look_up, named_model
from receipts_exp.price import Price, Usage
from receipts_exp.runner.health import Health
from tests.support.commands import write_chat

HOSTED = ["anthropic", "gemini", "gpt-4o-mini", "openai", "openrouter"]


def named(preset, price=None, **changes):
    usual = model_preset(preset) | {"temperature": None}  # Hydra would fill in the task's
    typed = [*changes, *(f"price.{key}" for key in price or {})]
    return named_model(usual | changes | {"price": usual["price"] | (price or {})}, usual, typed, "model")


def warnings(model):
    return " ".join(notice.text for notice in model.notices if notice.is_warning)


@pytest.mark.parametrize("preset", HOSTED)
def test_a_preset_agrees_with_the_table(preset):
    values = model_preset(preset)
    listing = look_up(values["name"], values["base_url"], anywhere=False)
    assert listing.price == Price(**values["price"])
    assert values["context"] <= listing.context
    assert named(preset).notices == ()


def test_the_beam_preset_agrees_with_the_table():
    listing = look_up("reflection/Beam-1.0:baseten", model_preset("beam")["base_url"])
    assert (listing.provider, listing.price) == ("Baseten", Price(**model_preset("beam")["price"]))


def test_a_preset_does_not_load_the_table():
    code = (
        "import sys; from tests.llm.test_named_model import *; [named(each) for each in [*HOSTED, 'beam']];"
        "named('local', name='mistral-7b'); sys.exit('genai_prices' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["gpt-6-luna", "claude-haiku-5-5", "gemini-2.5-pro", "gpt-4o"])
@pytest.mark.parametrize(("prompt", "tier"), [(50_000, "default"), (300_000, "default"), (50_000, "flex")])
def test_a_listed_price_gives_the_table_s_own_total(name, prompt, tier):
    from genai_prices import Usage as Counts
    from genai_prices import calc_price

    counts = Counts(input_tokens=prompt, output_tokens=900, cache_read_tokens=20_000, cache_write_tokens=9000)
    when = price_table._now()
    theirs = calc_price(
        counts, name, genai_request_timestamp=when, price_context={"service_tier": tier}
    ).total_price
    ours = look_up(name).price.of(Usage(prompt, 900, cached=20_000, written=9000, tier=tier))
    assert ours == pytest.approx(float(theirs))


@pytest.mark.parametrize(("day", "rate"), [(30, 0.75), (31, 1.5)])
def test_a_price_that_rises_within_a_day_counts_at_the_higher_rate(monkeypatch, day, rate):
    monkeypatch.setattr(price_table, "_now", lambda: datetime(2026, 12, day, 12, tzinfo=UTC))
    assert look_up("gemini-3.6-flash").price.input == rate


def test_every_model_in_the_table_can_be_read():
    from genai_prices.data import providers

    prices = [price_table._price(model) for provider in providers for model in provider.models]
    assert sum(price is not None for price in prices) > 1500


def test_naming_a_known_model_is_enough():
    model = named("beam", name="gpt-4o")
    price = model.settings.price
    assert (price.input, price.cached, price.output, model.settings.context) == (2.5, 1.25, 10, 128_000)
    assert not warnings(model)


def test_what_the_user_sets_is_kept_even_if_the_preset_has_it_too():
    model = named("beam", {"input": 0.4}, name="gpt-4o", context=800_000)
    assert (model.settings.price.input, model.settings.price.output, model.settings.context) == (
        0.4,
        10,
        800_000,
    )
    assert "model.price.input=0.4 is under the listed $2.5" in warnings(model)


def test_a_price_under_the_preset_s_own_is_warned_of():
    assert "model.price.output=0.1 is under the listed $1.2" in warnings(named("beam", {"output": 0.1}))
    assert not warnings(named("beam", {"output": 2}))


def test_an_unknown_model_is_warned_of_until_its_figures_are_given():
    assert "Set model.price.input, model.price.output, model.context." in warnings(named("beam", name="mine"))
    own = named("beam", {"input": 0.4, "output": 9}, name="mine", context=9999)
    assert (own.notices, own.settings.price.cached) == ((), None)


def test_a_local_model_is_free_under_any_name_until_its_address_is_a_provider_s():
    assert named("local", name="gpt-4o").settings.price.input == 0
    assert named("local", name="gpt-4o", base_url="https://api.openai.com/v1").settings.price.input == 2.5


def test_an_older_openai_model_is_sent_no_breakpoint_and_a_sibling_keeps_the_window():
    older, sibling = (
        named("openai", name=name, effort="minimal").settings for name in ("gpt-5", "gpt-6-sol")
    )
    assert (older.cache_marker, sibling.cache_marker) == (None, "prompt_cache_breakpoint")
    assert (older.context, sibling.context, sibling.price.input) == (400_000, 922_000, 2)


def test_another_provider_s_model_is_sent_none_of_openai_s_own_fields():
    keys = {"base_url": "https://gateway.example/v1", "effort": "low", "temperature": 0.7}
    model = named("openai", name="gpt-6-sol", **keys).settings
    assert (model.store, model.cache_marker, model.sent_temperature) == (None, None, 0.7)


def test_a_tier_with_no_known_price_is_warned_of():
    assert "+model.price.tier_factors.flex" in warnings(named("beam", tier="flex"))
    assert not warnings(named("openai", tier="flex"))


def test_the_warning_comes_before_any_call_and_only_for_a_model_that_is_used(receipts, paid, endpoint):
    assert "Warning: genai-prices lacks" in receipts.run(*paid, "model.name=mine", "cap=0", code=3).err
    assert "genai-prices" not in receipts("plan", *paid, "model.name=mine", "condition=random").err
    assert not endpoint.requests


def test_the_stored_config_has_what_was_looked_up(receipts, paid, endpoint):
    receipts.run(*paid, "model.name=gpt-4o", "poems=1")
    (path,) = Path("runs/eval").glob("experiment_config.*")
    stored = yaml.safe_load(path.read_text())["model"]
    assert (stored["context"], stored["price"]["input"]) == (128_000, 2.5)
    assert receipts.report()["spend_usd"] == pytest.approx(endpoint.requests[0].prompt_tokens * 2.5e-6 + 1e-3)


@pytest.mark.parametrize("budget", [7000, 60_000], ids=["thinned anew", "no room left"])
def test_a_group_that_ran_with_the_preset_s_window_resumes_for_free(receipts, paid, endpoint, budget):
    rows = (
        (f"2024-{1 + n % 12:02}-{1 + n // 12:02}", "AB"[n % 2], f"We spoke of pear number {n}.")
        for n in range(300)
    )
    chat = f"conversation.path={write_chat('chat.jsonl', rows)}"
    words = *paid[1:], chat, "model.name=gpt-4", f"model.budget={budget}", "poems=1", "cap=50"
    receipts.run(*words, "model.context=800000")  # as release 1.0 had it; gpt-4's window is 8,192
    assert "model.context=800000" in receipts.run(*words).err
    assert (len(endpoint.requests), receipts.group()["completed"]) == (1, 1)


@pytest.mark.parametrize(
    "word", ["price.input=1e308", "price.long_output_factor=1e308", f"context={10**400}"]
)
def test_a_figure_too_large_to_count_with_is_refused(receipts, paid, word):
    assert f"model.{word.partition('=')[0]}=" in receipts.run(*paid, f"model.{word}", code=2).err


@pytest.mark.parametrize("name", ["gpt-6-astra", "gpt-6.1-sol", "gpt-6.2-sol", "gpt-6.3-astra"])
def test_a_model_that_always_reasons_gets_no_effort_none_and_no_temperature(name):
    with pytest.raises(ValueError, match="effort=none is not allowed"):
        named("openai", name=name)
    assert named("openai", name=name, effort="low", temperature=0).settings.sent_temperature is None


@pytest.mark.parametrize(("name", "sent"), [("gpt-6-luna", None), ("gpt-6-sol", None), ("gpt-4o", 0)])
def test_with_no_effort_only_a_model_that_never_reasons_gets_a_temperature(name, sent):
    assert named("openai", name=name, effort=None, temperature=0).settings.sent_temperature == sent


def test_with_no_effort_tools_are_refused():
    with pytest.raises(InputError, match="effort=none"):
        named("openai", effort=None).settings.check_tools("model")


@pytest.mark.parametrize(
    ("name", "ignores"), [("gemini-3.5-flash", False), ("gemini-3.6-flash", True), ("gemini-3.8-flash", True)]
)
def test_gemini_is_said_to_ignore_a_temperature_from_3_6(name, ignores):
    notices = named("gemini", name=name, temperature=0).notices
    assert any("ignore model.temperature" in notice.text for notice in notices) == ignores


def test_resuming_follows_a_listed_price_that_has_risen(receipts, paid, monkeypatch):
    receipts.run(*paid, "model.name=gemini-3.6-flash", "poems=1")
    words = "resume", "eval", *paid[1:], "poems=2", "--plan", "--format", "json"
    before = receipts(*words).json["worst_usd"]
    monkeypatch.setattr(price_table, "_now", lambda: datetime(2027, 2, 1, tzinfo=UTC))
    assert receipts(*words).json["worst_usd"] == pytest.approx(2 * before)


def test_a_closed_port_8080_names_the_newer_default_of_llama_cpp():
    fault = Fault("unreachable", "No connection", free=True)
    assert "9931" in Health("localhost:8080", print).why_stop(fault, tries_left=False)
