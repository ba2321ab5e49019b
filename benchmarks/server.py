"""The endpoint's process. It reads a script, prints its port, and serves until its input is closed.

Then it prints its tally. So it cannot outlive the harness.
"""

import asyncio
import contextlib
import json
import sys
import time

import msgspec

from benchmarks.script import WHOLE_GALLERY_BYTES, Question, Reply, Script, Tally, call_name
from benchmarks.stream import ending, opening

_ROUTE = "POST /v1/chat/completions HTTP/1.1"
_REFUSAL = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_LARGEST_BODY = 2**24


class Server:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._places: dict[Question, int] = {}
        self._order: list[int] = []
        self._strays: list[str] = []
        self._first = self._last = 0.0
        opening(script.usual)  # made before any call waits for it
        self._cpu_before = time.process_time()

    def tally(self) -> Tally:
        busy, cpu = self._last - self._first, time.process_time() - self._cpu_before
        return Tally(list(self._places), self._order, self._strays, busy, cpu)

    async def connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                route, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
                headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
                size = int(headers.get("content-length", 0))
                expected = route == _ROUTE and 0 < size <= _LARGEST_BODY
                body = msgspec.json.decode(await reader.readexactly(size)) if expected else {}
                if not body.get("stream"):
                    self._strays.append(route)
                    writer.write(_REFUSAL)
                    return
                await self._send(writer, self._reply(headers.get("x-receipts-call"), size), size)
                prompt = "".join(message["content"] for message in body["messages"])
                schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
                question = Question(prompt, json.dumps(schema, sort_keys=True))
                self._order.append(self._places.setdefault(question, len(self._places)))

    def _reply(self, key: str | None, size: int) -> Reply:
        script = self._script
        if key is None:
            return script.usual
        _, poem, _, attempt = key.split("/")
        if int(attempt) <= script.wrong_attempts:
            return msgspec.structs.replace(script.usual, outcome="wrong-size")
        return script.recorded.get(call_name(size > WHOLE_GALLERY_BYTES, poem, int(attempt)), script.usual)

    async def _send(self, writer: asyncio.StreamWriter, reply: Reply, size: int) -> None:
        self._first = self._first or time.monotonic()
        writer.write(opening(reply))
        if reply.seconds:
            await asyncio.sleep(reply.seconds)
        await writer.drain()
        writer.write(ending(reply, size))
        self._last = time.monotonic()


async def main() -> None:
    server = Server(msgspec.json.decode(sys.stdin.buffer.readline(), type=Script))
    listening = await asyncio.start_server(server.connection, "127.0.0.1", 0, backlog=1024)
    print(listening.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.buffer.read)
    listening.close()
    sys.stdout.buffer.write(msgspec.json.encode(server.tally()))


if __name__ == "__main__":
    asyncio.run(main())
