"""From the encodings that apps, editors and spreadsheets write to UTF-8.

Text stays in bytes until a reader takes it a line or a record at a time: one emoji would make
Python spend four bytes on every character of a whole file.
"""

import codecs
import io
import re
from collections.abc import Iterator

from receipts_exp.errors import InputError

_MARKED = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CHUNK = 2**20
_NOT_WESTERN = re.compile(r"[^\0-\x7f]{4}|[^\0-\x7fÀ-ÿŒœŠšŽžŸ€£¥¢§©®™°ªºµ²¼½¾¡¿«»‘’‚“”„–—…•·´\xa0]")


def preview(start: bytes) -> str:
    """The start of a file as text, good enough to tell its format by. It never fails."""
    text = start.decode(_wide_encoding(start) or "utf-8", "replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def to_utf8(data: bytes) -> tuple[bytes, list[str]]:
    """Valid UTF-8 with no byte-order mark, and notes on anything that was assumed or mended."""
    encoding = _wide_encoding(data) or "utf-8"
    if encoding == "utf-8" and _is_utf8(data):
        return data.removeprefix(codecs.BOM_UTF8), []
    recoded, lost, beyond_ascii = _recode(data, encoding)
    if not lost:
        return recoded, []
    if encoding != "utf-8" or data.startswith(codecs.BOM_UTF8) or beyond_ascii - lost >= 2 * lost:
        return recoded, [f"Damaged characters, shown as \ufffd: {lost:,}."]
    western = data.decode("cp1252", "replace")
    if _NOT_WESTERN.search(western):
        raise InputError("Its text encoding is not UTF-8 or UTF-16. Save it as UTF-8, or export it again.")
    return western.encode(), ["It is not UTF-8, and was read as Windows-1252. Check the accented letters."]


def lines(data: bytes) -> Iterator[str]:
    """The lines of UTF-8 data, each ending in `\\n` whatever the file has. The last may lack it."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")


def _wide_encoding(data: bytes) -> str | None:
    """UTF-16 or UTF-32, by its mark; without one, UTF-16 shows in a zero beside each ASCII letter."""
    for mark, encoding in _MARKED:
        if data.startswith(mark):
            return encoding
    start = data[:400]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if abs(even - odd) * 8 > len(start):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decoded(data: bytes, encoding: str, errors: str) -> Iterator[str]:
    chunks = (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    return codecs.iterdecode(chunks, encoding, errors)


def _is_utf8(data: bytes) -> bool:
    try:
        for _ in _decoded(data, "utf-8", "strict"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _recode(data: bytes, encoding: str) -> tuple[bytes, int, int]:
    """The data in UTF-8, and how many of its characters are unreadable and how many beyond ASCII."""
    recoded, lost, beyond_ascii = io.BytesIO(), 0, 0
    for text in _decoded(data, encoding, "replace"):
        recoded.write(text.encode())
        lost += text.count("\ufffd")
        beyond_ascii += len(text) - len(text.encode("ascii", "ignore"))
    return recoded.getvalue().removeprefix(codecs.BOM_UTF8), lost, beyond_ascii
