"""Models and requests for tests that need no command."""

import asyncio

from receipts_exp.llm.client import Client
from receipts_exp.llm.settings import ModelSettings, Timeouts
from receipts_exp.task import Request, Stage, Tool

FLAT = {"cache_write_factor": 1, "long_after": None, "long_input_factor": 1, "long_output_factor": 1}
SEARCH = Tool(
    "search",
    "Find messages.",
    {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
)


def model(**changes):
    """Only the keys of release 1.0 are given, so every later key has its default."""
    keys = {
        "name": "double",
        "base_url": "http://127.0.0.1:1/v1",
        "api_key_env": None,
        "api_key_file": None,
        "effort": None,
        "efforts": ["none", "low"],
        "budget": 100,
        "max_budget": None,
        "budget_field": "max_tokens",
        "context": 4096,
        "response_format": "json_schema",
        "temperature": None,
        "seed": None,
        "extra_body": {},
        "session_header": None,
        "price": {"input": 1, "output": 2, "cached": None, **FLAT},
    }
    return ModelSettings(**keys | changes)


def request(tail="Why?", **fields):
    return Request(Stage("answer", "model", {}), tail, **fields)


def send(settings, asked):
    """The reply to one call through the real client."""

    async def call():
        client = Client(Timeouts(connect=30, stall=120, total=300), "test")
        try:
            return await client.call(settings, asked, "stage/0/reply/1")(lambda size: None)
        finally:
            await client.close()

    return asyncio.run(call())
