"""The peer: Inspect AI, streaming, with a trivial scorer and no display, and otherwise at its defaults.

`inspect_eval.py WORKLOAD URL` prints how many calls ended in an answer. Its log goes to `logs`.
"""

import json
import sys
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ResponseSchema
from inspect_ai.scorer import includes


def main(workload: dict[str, Any], url: str) -> int:
    samples = [Sample(workload["prompts"][place], target='"lines"') for place in workload["order"]]
    (log,) = inspect_ai.eval(
        inspect_ai.Task(dataset=samples, scorer=includes()),
        model="openai-api/loopback/scripted",
        model_base_url=url,
        model_args={"api_key": "not-a-real-token", "stream": True},
        response_schema=ResponseSchema(name="answer", json_schema=workload["schema"], strict=True),
        max_connections=workload["concurrency"],
        display="none",
    )
    if log.status != "success" or log.results is None:
        sys.exit(f"The eval ended as {log.status}: {log.error}")
    return round(log.results.completed_samples * log.results.scores[0].metrics["accuracy"].value)


if __name__ == "__main__":
    print(main(json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2]))
