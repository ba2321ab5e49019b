"""The published splits, downloaded from Hugging Face at pinned revisions."""

from collections.abc import Iterator
from pathlib import Path

from receipts_exp.download import download
from receipts_exp.tasks.beam.sources.parquet import parquet_records
from receipts_exp.tasks.beam.sources.record import Record

_BEAM = "Mohammadta/BEAM", "3205395e897e7318c7b094ef4e6047b9b82dbb03"
_BEAM_10M = "Mohammadta/BEAM-10M", "9b2096193fe74e2837e4713e483351e19817773c"


def hub_records(split: str, base_url: str, cache: Path, *, whole: bool) -> Iterator[Record]:
    """A split's conversations. Unless the `whole` is wanted, a file is fetched only when it is reached."""
    (repository, revision), count = (_BEAM_10M, 2) if split == "10M" else (_BEAM, 1)
    address = f"{base_url.rstrip('/')}/datasets/{repository}/resolve/{revision}/data"
    names = [f"{split}-{part:05}-of-{count:05}.parquet" for part in range(count)]
    files = {cache / revision[:12] / name: f"{address}/{name}" for name in names}
    for path, url in files.items():
        download(files if whole else {path: url})
        yield from parquet_records(path)
