"""From a file's bytes to UTF-8.

Text stays in bytes until a reader takes it a line or a record at a time: one emoji would make
Python spend four bytes on every character of a whole file.
"""

import codecs
import io
import re
from collections.abc import Iterable, Iterator

from receipts_exp.conversation.chats.chat import NotAChat
from receipts_exp.errors import InputError

SETTING = "conversation.encoding (for `receipts read`, --encoding)"

_CURE = f"save it as UTF-8, or set {SETTING}: for example cp1251 for Russian, or cp932 for Japanese"
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1252", "cp1250", "cp1254")  # given more to choose from, chardet takes French for Russian
_CHUNK = 2**20
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]+")
_MOST_LETTERS_SHOWN = 12


def check_encoding(name: str | None) -> str | None:
    """The name by which Python knows the user's encoding."""
    if name is None:
        return None
    try:
        b"\xff".decode(name, "replace")
    except (LookupError, ValueError):
        raise InputError(f"{name} is not a text encoding. Set {SETTING} to one such as cp1250.") from None
    return codecs.lookup(name).name


def detect(data: bytes) -> str:
    """The encoding of a file, or of its start."""
    import chardet

    found = chardet.detect(
        data, include_encodings=_UNICODE + _CODE_PAGES, max_bytes=len(data) or 1, compat_names=False
    )["encoding"]
    if found in (None, "ascii") or (found in _CODE_PAGES and _is_damaged_utf8(data)):
        return "utf-8"
    return str(found)


def preview(start: bytes, encoding: str | None = None) -> str:
    """The start of a file as text, good enough to tell its format by. It never fails."""
    text = start.decode(encoding or detect(start), "replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def to_utf8(data: bytes, encoding: str | None = None, cure: str = _CURE) -> tuple[bytes, list[str]]:
    """Valid UTF-8 with no byte-order mark, and notes on anything that was assumed or mended."""
    notes: list[str] = []
    chunks = (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    recoded = io.BytesIO()
    for text in decoded(chunks, encoding or detect(data), notes, encoding is None, cure):
        recoded.write(text.encode(errors="replace"))
    return recoded.getvalue().removeprefix(codecs.BOM_UTF8), notes


def decoded(
    chunks: Iterable[bytes], encoding: str, notes: list[str], guessed: bool, cure: str = _CURE
) -> Iterator[str]:
    """The text, a chunk at a time. After the last, `notes` gains what the user should check."""
    unicode = encoding.startswith("utf")
    damaged, runs = 0, set[str]()
    try:
        for text in codecs.iterdecode(chunks, encoding, "replace"):
            damaged += text.count("\ufffd")
            if not unicode and len(runs) < 1000:
                runs.update(_BEYOND_ASCII.findall(text))
            yield text
    except UnicodeError as error:
        raise InputError(f"It cannot be read as {encoding} ({error}). To read it, {cure}.") from error
    if runs:
        notes.append(_code_page_note(encoding, runs, guessed, cure))
    if damaged:
        notes.append(f"Damaged characters, shown as \ufffd: {damaged:,}.")


def lines(data: bytes) -> Iterator[str]:
    """The lines of UTF-8 data, each ending in `\\n` whatever the file has. The last may lack it."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")


def _is_damaged_utf8(data: bytes) -> bool:
    """chardet rules out UTF-8 for one bad byte, and a code page would then garble every accent."""
    text = data.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) >= 3 * text.count("\ufffd")


def _code_page_note(encoding: str, runs: set[str], guessed: bool, cure: str) -> str:
    """`runs` are the stretches beyond ASCII. Whole words of them are another script, misread as Latin."""
    if guessed and 2 * sum(len(run) for run in runs if len(run) > 3) > sum(map(len, runs)) + 4:
        raise NotAChat(f"It is neither Unicode nor in a Latin code page. To read it, {cure}.")
    letters = sorted(filter(str.isprintable, set("".join(runs))), key=lambda each: (each.isupper(), each))
    return (
        f"It is not Unicode, and was read as {encoding.replace('cp125', 'Windows-125')}, which gives "
        f"{' '.join(letters[:_MOST_LETTERS_SHOWN])}. If those are not its characters, {cure}."
    )
