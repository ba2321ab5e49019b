"""The floor: a bare httpx loop that streams each reply and decodes every event, and keeps nothing.

`floor.py WORKLOAD URL` prints how many calls ended in an answer.
"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import httpx


async def main(workload: dict[str, Any], url: str) -> int:
    waiting = iter(workload["order"])
    schema = {"name": "answer", "strict": True, "schema": workload["schema"]}

    async def answered(client: httpx.AsyncClient, prompt: str) -> bool:
        body = {
            "model": "scripted",
            "messages": [{"role": "user", "content": prompt}],
            "response_format": {"type": "json_schema", "json_schema": schema},
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        pieces = []
        async with client.stream("POST", f"{url}/chat/completions", json=body) as response:
            async for line in response.aiter_lines():
                if line.startswith("data: {"):
                    for choice in json.loads(line[6:])["choices"]:
                        if text := choice["delta"].get("content"):
                            pieces.append(text)
        return bool(json.loads("".join(pieces))["lines"])

    async def work(client: httpx.AsyncClient) -> int:
        return sum([await answered(client, workload["prompts"][place]) for place in waiting])

    # A new connection for each call, as the product has it.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
    async with httpx.AsyncClient(timeout=None, transport=httpx.AsyncHTTPTransport(limits=limits)) as client:
        return sum(await asyncio.gather(*(work(client) for _ in range(workload["concurrency"]))))


if __name__ == "__main__":
    print(asyncio.run(main(json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2])))
