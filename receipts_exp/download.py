"""Fetch a data file once, whole or not at all, and find the proxy that any request takes."""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import getproxies, proxy_bypass

import httpx

from receipts_exp.errors import InputError
from receipts_exp.events import Downloaded, emit, tell
from receipts_exp.secrets import hugging_face_token, scrub

LONGEST_WAIT = 360
"""Seconds of rate limiting to wait out for one file. Hugging Face counts in windows of five minutes."""


def download(files: dict[Path, str]) -> None:
    """Fetch each path that is missing from its address.

    On failure the error lists every file that is still missing, and where to put it.
    """
    missing = {path: url for path, url in files.items() if not path.exists()}
    for path, url in missing.items():
        try:
            _fetch(url, path)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError) as error:
            cause = (str(error) or type(error).__name__).splitlines()[0]
            wanted = " and ".join(f"{u} as {p}" for p, u in missing.items() if not p.exists())
            raise InputError(
                scrub(f"Could not download {path.name} ({cause}).\nSave {wanted}, or set data_dir.")
            ) from error


def proxy_for(address: str) -> str | None:
    """As the environment says. httpx would read it too, but fails on an IPv6 address in `NO_PROXY`."""
    url, proxies = httpx.URL(address), getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _fetch(url: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    tell(f"Downloading {scrub(url)}")
    try:
        with _opened(url) as response, part.open("wb") as file:
            response.raise_for_status()
            if response.headers.get("content-type", "").startswith("text/html"):
                raise OSError("the server sent a web page, not the file")
            total = int(response.headers.get("content-length", 0)) or None
            for chunk in response.iter_bytes():
                file.write(chunk)
                emit(Downloaded(path.name, response.num_bytes_downloaded, total))
        part.replace(path)
    finally:
        emit(Downloaded(path.name, 0, None, is_last=True))
        part.unlink(missing_ok=True)


@contextlib.contextmanager
def _opened(url: str) -> Iterator[httpx.Response]:
    """The response, after any rate limit. httpx drops the token at a redirect to another host."""
    headers, waited = _authorization(httpx.URL(url)), 0.0
    while True:
        with (
            httpx.Client(transport=httpx.HTTPTransport(proxy=proxy_for(url)), timeout=30) as client,
            client.stream("GET", url, headers=headers, follow_redirects=True) as response,
        ):
            if response.status_code == 401 and headers:  # a stale token must not block a public file
                headers = {}
                continue
            wait = max(_asked_wait(response.headers) or waited, 1)
            if response.status_code != 429 or waited + wait > LONGEST_WAIT:
                yield response
                return
        tell(f"{response.url.host} limits the rate of downloads. Waiting {wait:.0f} s.")
        time.sleep(wait)
        waited += wait


def _authorization(url: httpx.URL) -> dict[str, str]:
    """Hugging Face's token, for its own host or the one that HF_ENDPOINT puts in its place."""
    hub = httpx.URL(os.environ.get("HF_ENDPOINT") or "https://huggingface.co")
    is_withheld = os.environ.get("HF_HUB_DISABLE_IMPLICIT_TOKEN", "").lower() in ("1", "on", "yes", "true")
    if is_withheld or (url.scheme, url.netloc) != (hub.scheme, hub.netloc):
        return {}
    token = hugging_face_token()
    return {"Authorization": f"Bearer {token}"} if re.fullmatch(r"[!-~]+", token) else {}


def _asked_wait(headers: httpx.Headers) -> float | None:
    """The seconds in `Retry-After`, or in Hugging Face's `RateLimit: "resolvers";r=0;t=55`."""
    seconds = re.fullmatch(r"([0-9]+(\.[0-9]+)?)", headers.get("retry-after", ""))
    seconds = seconds or re.search(r"\bt=([0-9]+)", headers.get("ratelimit", ""))
    return float(seconds[1]) if seconds else None
