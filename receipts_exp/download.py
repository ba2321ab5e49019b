"""Fetch a data file once, whole or not at all."""

import os
import sys
from pathlib import Path

import httpx
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from receipts_exp.errors import InputError
from receipts_exp.secrets import scrub


def download(files: dict[Path, str]) -> None:
    """Fetch each path that is missing from its address, with progress on stderr.

    On failure the error lists every file that is still missing, and where to put it.
    """
    missing = {path: url for path, url in files.items() if not path.exists()}
    for path, url in missing.items():
        try:
            _fetch(url, path)
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause = (str(error) or type(error).__name__).splitlines()[0]
            wanted = " and ".join(f"{u} as {p}" for p, u in missing.items() if not p.exists())
            raise InputError(
                scrub(f"Could not download {path.name} ({cause}).\nSave {wanted}, or set data_dir.")
            ) from error


def _fetch(url: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    print(f"Downloading {scrub(url)}", file=sys.stderr)
    columns = TextColumn(path.name, markup=False), BarColumn(), DownloadColumn()
    try:
        with (
            httpx.stream("GET", url, follow_redirects=True, timeout=30) as response,
            Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty()) as progress,
            part.open("wb") as file,
        ):
            response.raise_for_status()
            if response.headers.get("content-type", "").startswith("text/html"):
                raise OSError("the server sent a web page, not the file")
            bar = progress.add_task("", total=int(response.headers.get("content-length", 0)) or None)
            for chunk in response.iter_bytes():
                file.write(chunk)
                progress.update(bar, completed=response.num_bytes_downloaded)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
