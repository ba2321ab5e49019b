"""A scripted agent and judge for BEAM. Neither is a model."""

import json


def is_judged(exchange):
    return "response_format" in exchange.body


def agent_and_judge(exchange, grade=1):
    if not is_judged(exchange):
        return exchange.answer(f"An answer drawn from {len(exchange.prompt)} characters.")
    ((name, shape),) = exchange.body["response_format"]["json_schema"]["schema"]["properties"].items()
    replies = {
        "grade": grade,
        "events": ["first", "second"],
        "indexes": list(range(shape.get("maxItems", 0))),
    }
    return exchange.answer(json.dumps({name: replies[name]}), completion=10)
