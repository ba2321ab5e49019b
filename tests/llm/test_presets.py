"""The hosted presets, run against doubles of their providers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from receipts_exp.price import Usage
from tests.llm.models import FLAT, model
from tests.support.commands import ROOT, TOKEN
from tests.support.endpoint import Exchange
from tests.support.providers import Anthropic, Baseten, OpenAI


@pytest.fixture
def hosted(paid, monkeypatch):
    for provider in ("OPENAI", "OPENROUTER", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{provider}_API_KEY", TOKEN)
    return paid


@pytest.mark.parametrize(
    ("preset", "provider"), [("beam", Baseten), ("openai", OpenAI), ("anthropic", Anthropic)]
)
def test_the_prefix_is_cached_and_the_bill_is_the_provider_s(receipts, hosted, endpoint, preset, provider):
    endpoint.script = provider()
    done = receipts.run(*hosted, f"model={preset}", "poems=6", "bounded_schema=true")
    group = receipts.group()
    assert group["completed"] == 6
    assert group["tokens"]["cached"] == endpoint.script.cached_tokens > 0.75 * group["tokens"]["prompt"]
    assert receipts.report()["spend_usd"] == pytest.approx(endpoint.billed)
    assert "Warning" not in done.err


def test_no_setting_of_delivery_makes_a_new_group(receipts, hosted, endpoint):
    endpoint.script = OpenAI()
    receipts.run(*hosted, "model=openai", "poems=2", "model.cache_marker=null", "model.store=null")
    assert endpoint.script.cached_tokens == 0
    receipts.run(*hosted, "model=openai", "poems=3", "model.tier=flex", "model.headers.X-Team=pears")
    old, _, new = endpoint.requests
    assert (receipts.group()["completed"], "store" in old.body, new.body["store"]) == (3, False, False)


@pytest.mark.parametrize(("asked", "served"), [("flex", "flex"), ("flex", "default"), ("null", "priority")])
def test_a_call_is_priced_by_the_tier_that_its_reply_names(receipts, hosted, endpoint, asked, served):
    endpoint.script = OpenAI()
    endpoint.script.served_tier = served
    for tier in (asked, "priority"):  # a later command's tier does not change what was paid
        receipts.run(*hosted, "model=openai", "poems=1", f"model.tier={tier}")
        assert receipts.report()["spend_usd"] == pytest.approx(endpoint.billed)


TIERS = [None, "default", "flex", "priority"]


@given(asked=st.sampled_from(TIERS), named=st.sampled_from(TIERS), in_body=st.booleans())
def test_the_worst_case_covers_every_tier_that_may_serve_a_request(asked, named, in_body):
    price = {"input": 1, "output": 2, "cached": None, **FLAT, "tier_factors": {"flex": 0.5, "priority": 2}}
    keys = {"extra_body": {"service_tier": asked}} if in_body else {"tier": asked}
    price = model(price=price, **keys).price
    may_be_dear = asked in (None, "priority")
    assert price.worst(1000, 500) == pytest.approx(0.004 if may_be_dear else 0.002)
    if may_be_dear or named != "priority":
        assert price.of(Usage(1000, 500, tier=named)) <= price.worst(1000, 500)


def test_flex_without_capacity_is_a_free_wait(receipts, hosted, endpoint):
    provider, full = OpenAI(), {"message": "Resource Unavailable", "code": "resource_unavailable"}
    endpoint.script = lambda e: (
        e.refuse(429, full, Retry_After=0) if len(endpoint.requests) < 3 else provider(e)
    )
    receipts.run(*hosted, "model=openai", "poems=1", "model.tier=flex", "retry.times=0")
    assert (receipts.group()["completed"], receipts.report()["spend_usd"]) == (
        1,
        pytest.approx(endpoint.billed),
    )


@pytest.mark.parametrize(
    ("word", "cure"),
    [
        ("model=openai model.effort=minimal", "choose from none, low"),
        ("model=openai model.effort=low model.temperature=0.5", "temperature=null"),
        ("model=anthropic model.temperature=0.5", "temperature=null"),
        ("model=anthropic model.seed=1", "seed=null"),
    ],
)
def test_what_a_model_refuses_is_refused_before_any_call(receipts, hosted, endpoint, word, cure):
    assert cure in receipts.run(*hosted, *word.split(), code=2).err
    assert not endpoint.requests


def test_openrouter_is_sent_the_budget_field_that_it_can_route(receipts, hosted, endpoint):
    receipts.run(*hosted, "model=openrouter", "poems=1")
    assert endpoint.requests[0].body.keys() & {"max_tokens", "max_completion_tokens"} == {"max_tokens"}


def judge(exchange):
    """A reply of the shape that the request's schema asks for."""
    form = exchange.body.get("output_config", {}).get("format") or exchange.body.get("response_format")
    asked = json.dumps(form)
    answers = {"grade": 1, "events": ["one"], "indexes": [0]}
    return next((json.dumps({key: value}) for key, value in answers.items() if f'"{key}"' in asked), "Pears.")


@pytest.mark.parametrize(("preset", "refused"), [("anthropic", '"maxItems":'), ("gemini", '"enum":')])
def test_beam_s_judge_sends_schemas_that_the_provider_takes(receipts, hosted, endpoint, preset, refused):
    endpoint.script = Anthropic(judge) if preset == "anthropic" else lambda e: Exchange.answer(e, judge(e))
    roles = [
        f"{role}{rest}" for role in ("model", "judge") for rest in (f"={preset}", f".base_url={endpoint.url}")
    ]
    receipts.run("task=beam", f"beam.local_path={ROOT}/tests/fixtures/format-1/conversations.json", *roles)
    sent = json.dumps([exchange.body for exchange in endpoint.requests])
    assert ('"indexes"' in sent, refused in sent) == (True, False)
    group = receipts.group("beam")
    assert (group["completed"] > 0, group["failed_calls"]) == (True, {})
