"""Conversations in a Parquet file, one in each row."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from receipts_exp.errors import InputError
from receipts_exp.tasks.beam.sources.record import COLUMNS, Cursor, Record


def parquet_records(path: Path) -> Iterator[Record]:
    """The file's conversations. Listing them reads none of the `chat` column."""
    with _opened(path) as file:
        if missing := [column for column in COLUMNS if column not in file.schema_arrow.names]:
            raise InputError(
                f"{path} has no column {' or '.join(missing)}. Use a BEAM file, with {', '.join(COLUMNS)}."
            )
        rows = file.read(columns=["conversation_id", "probing_questions"]).to_pylist()
    cursor = Cursor(partial(_chats, path), len(rows))
    for index, row in enumerate(rows):
        where = f"{path}, row {index + 1}"
        yield Record(row["conversation_id"], row["probing_questions"], partial(cursor.chat, index), where)


def _chats(path: Path, start: int) -> Generator[object]:
    with _opened(path) as file:
        row = 0
        for group in range(file.num_row_groups):
            size = file.metadata.row_group(group).num_rows
            if row + size <= start:
                row += size
                continue
            for batch in file.iter_batches(1, row_groups=[group], columns=["chat"], use_threads=False):
                if row >= start:
                    yield batch.column(0)[0].as_py()
                row += 1


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        # Without these two options, reading one row loads the whole of its row group.
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = (str(error) or type(error).__name__).splitlines()[0]
        raise InputError(
            f"{path} cannot be read as Parquet ({cause}). Delete it and download it again."
        ) from error
