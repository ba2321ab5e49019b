"""Serve a real small model, SmolLM2-135M-Instruct, with llama-server on this computer.

Tests use `serve`. By hand: `python -m tests.local_model.server [--port 8080] [--context 8192]`.
The first use fills the cache, which is `.cache/local-model` unless RECEIPTS_LOCAL_CACHE says otherwise.
"""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import httpx
from filelock import FileLock

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 10


class Unavailable(Exception):
    """Something the server needs is missing or cannot be fetched. The message names the cure."""


class ServerFailed(Exception):
    """llama-server is installed but did not start, or did not stay up."""


def default_cache() -> Path:
    """The folder for the model, and for llama.cpp if it has to be installed."""
    if chosen := os.environ.get("RECEIPTS_LOCAL_CACHE"):
        return Path(chosen).expanduser()
    return Path(__file__).resolve().parents[2] / ".cache" / "local-model"


@contextmanager
def serve(cache: Path, context: int = 8192, *, port: int = 0) -> Iterator[str]:
    """Yield the base URL of a healthy server, and end the server on exit. Port 0 is any free port."""
    with _running(cache, context, port) as (url, _, _):
        yield url


@contextmanager
def _running(cache: Path, context: int, port: int) -> Iterator[tuple[str, subprocess.Popen, IO[bytes]]]:
    cache = cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "build.lock"):
        program = _program(cache)
        model = _model(cache, program)
    port = _free_port(port)
    command = [program, "--model", model, "--alias", MODEL, "--host", HOST, "--port", str(port)]
    # One slot: it has the whole context, and each request can reuse the previous prompt's prefix.
    command += ["--ctx-size", str(context), "--parallel", "1"]
    with tempfile.TemporaryFile("a+b") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            _wait_until_healthy(f"http://{HOST}:{port}/health", process, log)
            yield f"http://{HOST}:{port}/v1", process, log
        finally:
            _stop(process)


def _program(cache: Path) -> Path:
    """llama-server from the PATH, or else conda-forge's build in the cache."""
    if found := shutil.which("llama-server"):
        return Path(found)
    prefix = cache / "llama.cpp"
    program = prefix / "bin" / "llama-server"
    # A conda environment cannot be renamed into place, so a marker says that it is whole.
    marker = prefix / ".complete"
    if marker.exists() and program.exists():
        return program
    cure = "Install llama.cpp (for example `brew install llama.cpp`) so that llama-server is on the PATH"
    micromamba = shutil.which("micromamba")
    if not micromamba:
        raise Unavailable(f"llama-server was not found. {cure}, or install micromamba, which can fetch it.")
    _say(f"Installing llama.cpp from conda-forge into {prefix}")
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    done = _run(micromamba, "create", "--yes", "--quiet", "--prefix", prefix, *channel, "llama.cpp")
    if done.returncode or not program.exists():
        raise Unavailable(f"micromamba could not install llama.cpp. {cure}.\n{_tail(done.stdout)}")
    marker.touch()
    return program


def _model(cache: Path, program: Path) -> Path:
    """The GGUF file, which gets its name only once it is whole."""
    model = cache / "smollm2-135m-instruct.gguf"
    if model.exists():
        return model
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when huggingface_hub is imported
    try:
        from huggingface_hub import hf_hub_download

        from tests.local_model.convert import FILES, convert
    except ImportError as error:
        raise Unavailable(f"{error}. Install the `local` extra: pip install -e '.[local]'") from error
    work = cache / "work"
    _say(f"Downloading {MODEL} (270 MB) and converting it to {model}")
    for name in FILES:
        try:
            hf_hub_download(MODEL, name, local_dir=work)
        except Exception as error:  # the types differ between releases of huggingface_hub
            raise Unavailable(
                f"Could not download {name} of {MODEL}. Check the connection to huggingface.co.\n{error}"
            ) from error
    built = work / "f16.gguf"
    convert(work, built)
    built = _quantised(built, program)
    with built.open("r+b") as file:
        os.fsync(file.fileno())
    built.replace(model)
    shutil.rmtree(work)
    return model


def _quantised(model: Path, program: Path) -> Path:
    """An 8-bit copy, which generates several times faster on a CPU; failing that, `model` itself."""
    quantiser = shutil.which("llama-quantize", path=program.parent)
    if not quantiser:
        return model
    smaller = model.with_name("q8.gguf")
    done = _run(quantiser, model, smaller, "Q8_0")
    if done.returncode:
        _say(f"llama-quantize failed, so the slower float16 model is used.\n{_tail(done.stdout)}")
        return model
    return smaller


def _free_port(port: int) -> int:
    """Refuse a port in use, whose owner could otherwise pass the health check in the server's place."""
    try:
        with socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise ServerFailed(f"Cannot listen on port {port}: {error.strerror}. Choose another.") from error


def _wait_until_healthy(url: str, process: subprocess.Popen, log: IO[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    with httpx.Client(trust_env=False, timeout=2) as client:
        while time.monotonic() < deadline:
            if process.poll() is not None:
                raise _failure(f"exited with code {process.returncode}", log)
            with suppress(httpx.TransportError):
                if client.get(url).is_success:
                    return
            time.sleep(0.1)
    raise _failure(f"was not ready after {START_SECONDS} s", log)


def _stop(process: subprocess.Popen) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()  # does nothing if it has ended
        process.wait()


def _run(*command: str | Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def _failure(what: str, log: IO[bytes]) -> ServerFailed:
    log.seek(0)
    return ServerFailed(f"llama-server {what}. Its last output:\n{_tail(log.read())}")


def _tail(output: bytes) -> str:
    return "\n".join(output.decode(errors="replace").splitlines()[-15:])


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tests.local_model.server", description=f"Serve {MODEL} until interrupted."
    )
    parser.add_argument("--port", type=int, default=8080, help="0 takes any free port (default: %(default)s)")
    parser.add_argument("--context", type=int, default=8192, help="window in tokens (default: %(default)s)")
    args = parser.parse_args()
    if not 0 <= args.port <= 65535:
        parser.error("--port must be from 0 to 65535")
    if args.context < 1:
        parser.error("--context must be at least 1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` ends llama-server too
    try:
        with _running(default_cache(), args.context, args.port) as (url, process, log):
            print(f"Serving {MODEL} at {url} (Ctrl-C stops it)", flush=True)
            raise _failure(f"exited with code {process.wait()}", log)
    except (Unavailable, ServerFailed, OSError) as error:
        _say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
