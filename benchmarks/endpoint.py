"""Start the loopback endpoint for one command, and keep that command from any other address."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchmarks.measure import ROOT, require
from benchmarks.script import Script, Tally

_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "XDG_CACHE_HOME")


class Endpoint:
    def __init__(self, process: subprocess.Popen[bytes], port: int) -> None:
        self._process = process
        self._origin = f"http://127.0.0.1:{port}"
        self.url = f"{self._origin}/v1"

    def environment(self, folder: Path) -> dict[str, str]:
        """No real token, tracking server or telemetry setting is passed on.

        The endpoint is also the proxy for every other host, so it refuses and reports any download.
        """
        data = os.environ.get("RECEIPTS_DATA")
        return {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            **({"RECEIPTS_DATA": os.path.abspath(data)} if data else {}),
            **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), self._origin),
            **dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1"),
            "HF_TOKEN": "not-a-real-token",
            "XDG_DATA_HOME": str(folder / "data-home"),
        }

    def finish(self, calls: int) -> Tally:
        """End the endpoint, which must have served exactly this many calls and been asked nothing else."""
        tally = msgspec.json.decode(self._process.communicate(timeout=60)[0], type=Tally)
        require(not tally.strays, f"A command asked for more than streamed completions: {tally.strays[:3]}")
        require(len(tally.order) == calls, f"The endpoint served {len(tally.order):,} calls, not {calls:,}.")
        return tally


@contextlib.contextmanager
def serve(script: Script) -> Iterator[Endpoint]:
    command, pipe = [sys.executable, "-m", "benchmarks.server"], subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, start_new_session=True) as process:
        try:
            assert process.stdin is not None
            assert process.stdout is not None
            process.stdin.write(msgspec.json.encode(script) + b"\n")
            process.stdin.flush()
            port = process.stdout.readline()
            require(port, "The endpoint did not start.")
            yield Endpoint(process, int(port))
        finally:
            process.kill()
