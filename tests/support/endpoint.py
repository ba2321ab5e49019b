"""A chat endpoint on loopback that follows a script and keeps its own bill. It is no model."""

import contextlib
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_RATE, OUTPUT_RATE = 0.4e-6, 1.2e-6


def event(payload):
    return b"data: " + json.dumps(payload, ensure_ascii=False).encode() + b"\n\n"


def delta(finish=None, model="double", **fields):
    return event({"model": model, "choices": [{"index": 0, "delta": fields, "finish_reason": finish}]})


def usage_event(prompt, completion, **more):
    return event({"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion, **more}})


def text_of(content):
    """A message's content, which is one text or a list of parts."""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def poem(ids, note="a note"):
    return json.dumps({"lines": [{"id": id, "note": note, "callbacks": []} for id in ids]})


@dataclass
class Exchange:
    """One request, and the ways to answer it."""

    handler: BaseHTTPRequestHandler
    endpoint: "Endpoint"
    body: dict
    at: float = field(default_factory=time.monotonic)
    billed: float = 0.0
    _begun: bool = False

    @property
    def headers(self):
        return self.handler.headers

    @property
    def key(self):
        return self.headers["X-Receipts-Call"]

    @property
    def is_check(self):
        """It is the tiny call that tests whether the endpoint is well."""
        return self.key.startswith("check/")

    @property
    def sample(self):
        """A check counts as a sample past all the others."""
        return "9999" if self.is_check else "/".join(self.key.split("/")[1:-2])

    @property
    def attempt(self):
        return int(self.key.rsplit("/", 1)[1])

    @property
    def prompt(self):
        return "".join(text_of(message["content"]) for message in self.body["messages"])

    @property
    def budget(self):
        return self.body.get("max_completion_tokens") or self.body["max_tokens"]

    @property
    def prompt_tokens(self):
        return self.endpoint.tokenize(self.prompt)

    def good_poem(self, lines=8):
        """Real IDs, which differ from one Poem to the next."""
        if self.is_check:
            return "OK"
        ids = re.findall(r"^(s\d+) ", self.prompt, re.MULTILINE)
        return poem(ids[(int(self.sample) + step * (len(ids) // lines)) % len(ids)] for step in range(lines))

    def bill(self, completion, prompt=None):
        self.billed = (prompt or self.prompt_tokens) * INPUT_RATE + completion * OUTPUT_RATE

    def write(self, *chunks):
        if not self._begun:
            self._head(200, {"Content-Type": "text/event-stream"})
        for chunk in chunks:
            self.handler.wfile.write(chunk)

    def answer(
        self, text=None, *, finish="stop", completion=100, prompt=None, reasoning="hm", usage=True, **more
    ):
        self.bill(completion, prompt)
        model = more.pop("model", "double")
        text = self.good_poem() if text is None else text
        self.write(delta(model=model, reasoning_content=reasoning), delta(model=model, content=text))
        self.write(delta(finish, model))
        if usage:
            self.write(usage_event(prompt or self.prompt_tokens, completion, **more))
        self.write(b"data: [DONE]\n\n")

    def truncate(self, *, usage=True):
        self.answer("", finish="length", completion=self.budget, usage=usage)

    def drop(self):
        """Hang up in mid-reply, and bill the whole budget."""
        self.bill(self.budget)
        self.write(delta(content='{"lines": ['))

    def hold(self, release):
        """Start to stream, and finish once `release` is set."""
        self.bill(100)
        self.write(delta(reasoning_content="hm"))
        release.wait(60)
        self.answer()

    def refuse(self, status, error="no", **headers):
        body = error if isinstance(error, bytes) else json.dumps({"error": error}).encode()
        self._head(status, {name.replace("_", "-"): value for name, value in headers.items()})
        self.handler.wfile.write(body)

    def _head(self, status, headers):
        self._begun = True
        self.handler.send_response(status)
        for name, value in headers.items():
            self.handler.send_header(name, str(value))
        self.handler.end_headers()


def but_for_checks(script):
    """An endpoint that is well, whatever the script does to samples."""
    return lambda exchange: exchange.answer() if exchange.is_check else script(exchange)


class Endpoint:
    """Set `script` to a function of an `Exchange`. By default every call gets a good Poem."""

    def __init__(self):
        self.script = Exchange.answer
        self.tokenize = lambda text: len(text.encode()) * 2 // 7
        self.requests = []
        self.most_at_once = self._at_once = 0
        self._lock = threading.Lock()
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                length = int(self.headers["Content-Length"])
                if len(body := self.rfile.read(length)) == length:
                    endpoint._serve(Exchange(self, endpoint, json.loads(body)))

            def log_message(self, *args):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def _serve(self, exchange):
        with self._lock:
            self.requests.append(exchange)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            with contextlib.suppress(ConnectionError):
                self.script(exchange)
        finally:
            with self._lock:
                self._at_once -= 1

    @property
    def billed(self):
        return sum(exchange.billed for exchange in self.requests)

    @property
    def for_samples(self):
        return [exchange for exchange in self.requests if not exchange.is_check]

    @property
    def keys(self):
        return [exchange.key for exchange in self.requests]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
