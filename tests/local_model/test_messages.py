"""Anthropic's protocol, and tools in both protocols, against the real llama-server."""

import pytest

from receipts_exp.task import ToolCall, ToolResult
from tests.llm.models import SEARCH, model, request, send
from tests.local_model.conftest import CONTEXT
from tests.local_model.server import MODEL

pytestmark = pytest.mark.local_model
CLAUDE = {"protocol": "anthropic", "cache_marker": "cache_control"}
PREFIX = "Ann gave Bo a pear on Monday. Bo gave Ann a plum on Friday.\n" * 12


def test_both_protocols_give_the_same_reply_and_count(url):
    asked = request("Who gave the pear?", system="Be brief.")
    chat, messages = (
        send(model(base_url=url, temperature=0, budget=6, **keys), asked) for keys in ({}, CLAUDE)
    )
    assert messages.text.split()[0] == chat.text.split()[0]
    assert (messages.usage.prompt, messages.usage_is_final) == (chat.usage.prompt, True)


def test_the_prefix_is_read_from_the_cache(url):
    settings = model(base_url=url, budget=2, **CLAUDE)
    _, second = (send(settings, request(tail, prefix=PREFIX)) for tail in ("Who?", "When?"))
    assert second.usage.cached > 0.9 * second.usage.prompt > 150


def test_the_anthropic_preset_reads_a_truncated_reply(url, receipts):
    keys = {"name": MODEL, "base_url": url, "context": CONTEXT, "budget": 5, "api_key_env": "null"}
    words = (f"model.{key}={value}" for key, value in keys.items())
    receipts.run(
        "model=anthropic", *words, "conversation=sample", "condition=last10", "poems=1", "retry.times=0"
    )
    group = receipts.group()
    assert (group["failed_calls"], group["tokens"]["completion"]) == ({"truncated": 1}, 5)


@pytest.mark.parametrize("keys", [{}, CLAUDE], ids=["openai", "anthropic"])
def test_tools_and_their_results_reach_the_prompt(url, keys):
    history = [[ToolResult(ToolCall("search", '{"query": "pear"}'), PREFIX)]]
    settings = model(base_url=url, budget=2, **keys)
    first, later = (send(settings, request(tools=[SEARCH], history=rounds)) for rounds in ([], history))
    assert (first.fault, later.fault) == (None, None)
    assert later.usage.prompt > first.usage.prompt + 150
