"""One streamed call over HTTP: its events, its timeouts, and whether it ever left this machine."""

import asyncio
import contextlib
import errno
import json
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

import httpx

from receipts_exp.download import proxy_for
from receipts_exp.errors import EndpointError, system_cure
from receipts_exp.llm import faults
from receipts_exp.llm.faults import Fault, quote
from receipts_exp.llm.protocols import protocol_of
from receipts_exp.llm.reply import Reply, ReplyReader
from receipts_exp.llm.settings import ModelSettings, Timeouts
from receipts_exp.secrets import mask_prompt
from receipts_exp.task import Request
from receipts_exp.version import __version__

CHARACTERS_PER_BUDGET_TOKEN = 32
"""A reply is cut off past this many characters for each token of its budget; real text has about 4."""
SMALLEST_CUT = 65_536
USAGE_WAIT = 20.0
"""Seconds to wait for the usage once a reply has finished."""
Send = Callable[[Callable[[int], None]], Awaitable[Reply]]
"""Sends one prepared call. Its argument hears how many characters have come so far."""
_BOM = b"\xef\xbb\xbf"


class Client:
    """Calls an endpoint in its wire protocol. A fault is returned in the reply, so its cost is kept."""

    def __init__(self, timeouts: Timeouts, session: str) -> None:
        self._timeouts = timeouts
        self._session = str(uuid.uuid5(uuid.NAMESPACE_OID, session))
        self._pools: dict[str, httpx.AsyncClient] = {}

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()

    def call(self, model: ModelSettings, request: Request, key: str) -> Send:
        """Prepare a call, and give the function that sends it."""
        return partial(
            self.send, model, self.prepare(model, protocol_of(model).body(model, _masked(request)), key)
        )

    def prepare(self, model: ModelSettings, body: Mapping[str, Any], key: str) -> httpx.Request:
        """The request, unsent. Whatever makes a call impossible is raised here, before any reservation."""
        protocol = protocol_of(model)
        headers = {
            "Content-Type": "application/json",
            "Accept": "text/event-stream",
            "User-Agent": f"receipts-exp/{__version__}",
            "X-Receipts-Call": key,
            **protocol.headers(_token(model) if model.api_key_env else None),
        }
        if model.session_header:
            headers[model.session_header] = self._session
        replaced = {name.lower() for name in model.headers}
        headers = {name: value for name, value in headers.items() if name.lower() not in replaced}
        headers |= {name: value for name, value in model.headers.items() if value is not None}
        try:
            url = httpx.URL(model.base_url)
            path = protocol.path(url.path.rstrip("/"))
            content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
            return self._pool(model).build_request(
                "POST", url.copy_with(path=path), content=content, headers=headers
            )
        except (httpx.InvalidURL, ValueError, OSError) as error:
            raise EndpointError(
                f"No request can be made to {model.host}: {faults.quote(str(error))}\n"
                "Check `base_url`, and the proxy and certificate variables."
            ) from error

    async def send(
        self, model: ModelSettings, request: httpx.Request, on_text: Callable[[int], None]
    ) -> Reply:
        """Stream the reply. `on_text` is given the count of characters so far, from when the model starts."""
        builder, broken, response = protocol_of(model).reader(), None, None
        departure = Departure(request)
        try:
            async with (
                asyncio.timeout(self._timeouts.total) as total,
                asyncio.timeout(self._timeouts.stall) as stall,
                only_while_awake(total, stall, shortest=min(self._timeouts.total, self._timeouts.stall)),
            ):
                response = await self._pool(model).send(request, stream=True)
                try:
                    if response.status_code == 200:
                        broken = await self._read(response, builder, stall, model.budget, on_text)
                    else:  # the status stands even if its body never comes
                        broken = faults.from_status(response.status_code, response.headers, b"")
                        broken = faults.from_status(
                            response.status_code, response.headers, await _head(response)
                        )
                finally:
                    await response.aclose()
        except TimeoutError:
            name = "total" if total.expired() else "stall"
            seconds = getattr(self._timeouts, name)
            broken = broken or Fault("network", f"The call timed out (timeout.{name}={seconds:g} s).")
            broken = broken if departure.has_begun else never_sent(TimeoutError(broken.message))
        except (
            httpx.ConnectError,
            httpx.ConnectTimeout,
            httpx.ProxyError,
            httpx.LocalProtocolError,
        ) as error:
            broken = never_sent(error)
        except (httpx.HTTPError, OSError) as error:
            broken = broken or Fault(
                "network", f"The connection broke: {_words(error)}", no_response=response is None
            )
            broken = broken if departure.has_begun or response else never_sent(error)
        return builder.build(broken)

    async def _read(
        self,
        response: httpx.Response,
        builder: ReplyReader,
        stall: asyncio.Timeout,
        budget: int,
        on_text: Callable[[int], None],
    ) -> Fault | None:
        limit = max(budget * CHARACTERS_PER_BUDGET_TOKEN, SMALLEST_CUT)
        now, reader, heard, ending = asyncio.get_running_loop().time, EventReader(), -1, False
        unframed: bytearray | None = bytearray()  # kept in case the body is not a stream of events
        # httpx's decoding layers cost more for each chunk than reading it does, so plain bytes skip them.
        plain = "content-encoding" not in response.headers
        async for chunk in cast(httpx.AsyncByteStream, response.stream) if plain else response.aiter_bytes():
            for data in reader.feed(chunk):
                unframed = None
                builder.add(data)
            if unframed is not None:
                unframed += chunk
            if builder.size > heard and builder.events and builder.fault is None:
                heard = builder.size  # only new text is progress: keep-alives and empty events are not
                on_text(heard)
                due = now() + self._timeouts.stall
                if (stall.when() or 0) < due and not ending:  # moving the timer for every token is slow
                    stall.reschedule(due + self._timeouts.stall / 100)
            if builder.done:
                return None
            if builder.size > limit or max(reader.held, len(unframed or b"")) > 8 * limit:
                return Fault("oversize", f"A reply was cut off past {limit:,} characters.")
            if not ending and (builder.finish_reason or builder.fault):
                ending = True
                stall.reschedule(now() + min(self._timeouts.stall, USAGE_WAIT))
        for data in reader.close():
            unframed = None
            builder.add(data)
        if unframed is not None and (body := bytes(unframed).strip()) and not body.startswith(b":"):
            if body.startswith(b"{"):
                builder.add(body)
            if not builder.events and builder.fault is None:
                words = faults.quote(body[:8192].decode(errors="replace"))
                return Fault("http", f"HTTP 200, but not a chat completion: {words}", not_an_api=True)
        if builder.size > heard and builder.events and builder.fault is None:
            on_text(builder.size)
        return None

    def _pool(self, model: ModelSettings) -> httpx.AsyncClient:
        if model.base_url not in self._pools:
            # llama-server breaks a connection that is used again after a stream.
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
            proxy = None if model.is_local else proxy_for(model.base_url)  # local text must stay local
            self._pools[model.base_url] = httpx.AsyncClient(
                timeout=httpx.Timeout(None, connect=self._timeouts.connect),
                transport=httpx.AsyncHTTPTransport(limits=limits, proxy=proxy),
            )
        return self._pools[model.base_url]


def _masked(request: Request) -> Request:
    """The request without any secret that its text holds. Every call passes through here."""
    return replace(
        request,
        system=mask_prompt(request.system),
        prefix=mask_prompt(request.prefix),
        tail=mask_prompt(request.tail),
        history=[
            [replace(result, text=mask_prompt(result.text)) for result in results]
            for results in request.history
        ],
    )


def _token(model: ModelSettings) -> str:
    token = model.token()
    if not token:
        raise EndpointError(
            f"There is no token for {model.host}. Set {model.api_key_env}, "
            "or, for an endpoint that needs none, `api_key_env=null` on its model."
        )
    if not (token.isascii() and token.isprintable()):
        raise EndpointError(f"{model.api_key_env} holds a character that no token has. Copy the token again.")
    return token


async def _head(response: httpx.Response) -> bytes:
    body = b""
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > SMALLEST_CUT:
            break
    return body


def _words(error: Exception) -> str:
    return faults.quote(str(error) or type(error).__name__)


class EventReader:
    """Gives each event's data. Lines end at CR, LF or CRLF only, never at U+2028 inside JSON."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False
        self.held = 0
        """About how many bytes have come since the last whole event."""

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        self.held += len(chunk)
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, rest = chunk.split(b"\n")
        if lines and self._line:
            lines[0] = b"".join([*self._line, lines[0]])
            self._line = []
        if rest:
            self._line.append(rest)

        events = []
        for line in lines:
            if not line:
                if self._data:
                    events.append(b"\n".join(self._data))
                self._data, self.held = [], len(rest)
            elif (field := line.removeprefix(_BOM)).startswith(b"data:"):
                self._data.append(field[5:].removeprefix(b" "))
        return events

    def close(self) -> list[bytes]:
        """The last event, if the stream ended without a blank line."""
        return self.feed(b"\n\n\n")


@contextlib.asynccontextmanager
async def only_while_awake(*timeouts: asyncio.Timeout, shortest: float) -> AsyncIterator[None]:
    """Put the timeouts off by any time that the process was suspended, as by Ctrl-Z.

    Otherwise they would expire as it wakes, before it reads the reply that has come meanwhile.
    `shortest` is the seconds of the shortest of them.
    """
    loop, period = asyncio.get_running_loop(), min(shortest / 10, 1)
    timer: asyncio.TimerHandle

    def tick(due: float) -> None:
        nonlocal timer
        now = loop.time()
        for timeout in timeouts:  # of timers that are overdue together, the earlier runs first
            if (when := timeout.when()) is not None and not timeout.expired() and now - due > period:
                timeout.reschedule(when + now - due)
        timer = loop.call_at(now + period, tick, now + period)

    timer = loop.call_later(period, tick, loop.time() + period)
    try:
        yield
    finally:
        timer.cancel()


class Departure:
    """Learns from httpx's `trace` extension whether a request's body has begun to leave."""

    def __init__(self, request: httpx.Request) -> None:
        self.has_begun = False
        request.extensions["trace"] = self._hear

    async def _hear(self, event: str, details: object) -> None:
        self.has_begun |= event.endswith("send_request_body.started")


def never_sent(error: BaseException) -> Fault:
    for cause in _causes(error):
        if isinstance(cause, OSError) and cause.errno in (errno.EMFILE, errno.ENFILE):
            return Fault("refused", f"No connection: {cause.strerror}.\n{system_cure(cause)}", free=True)
    words = quote(str(error) or type(error).__name__)
    if isinstance(error, httpx.LocalProtocolError):
        cure = "Check the model's `session_header` and `headers`."
        return Fault("refused", f"The request cannot be sent: {words}\n{cure}", free=True)
    return Fault("unreachable", f"No connection: {words}", free=True)


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    inner = (
        error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__ or error.__context__]
    )
    for cause in filter(None, inner):
        yield from _causes(cause)
