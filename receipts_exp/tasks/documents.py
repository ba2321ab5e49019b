"""A user's own documents as text: a file or a folder of text, Markdown, HTML, PDF, Word or chat exports."""

import heapq
import logging
import math
import os
import re
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from receipts_exp.conversation.chat_file import redacted_messages
from receipts_exp.conversation.chats import read_chat
from receipts_exp.conversation.chats.advice import UnreadExport
from receipts_exp.conversation.chats.chat import NotAChat
from receipts_exp.conversation.chats.decoding import to_utf8
from receipts_exp.conversation.chats.reader import is_table
from receipts_exp.conversation.redaction import redact
from receipts_exp.errors import InputError
from receipts_exp.fingerprint import digest, fingerprint
from receipts_exp.safe_text import whole_characters
from receipts_exp.secrets import MASK, mask_issued, mask_prompt
from receipts_exp.tasks.document_files import OWN_OUTPUT, choose_files
from receipts_exp.tasks.own_output import is_own_output

MOST_CHARACTERS = 50_000_000
_HTML = (".html", ".htm", ".xhtml")
_TEXT = ("", ".txt", ".text", ".md", ".markdown", ".rst", ".org", ".tex", ".log", ".csv", ".tsv")
_DATA = (".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml")
_KEPT_WHOLE = (".rst", ".org", ".tex", ".log")
"""Kinds of file that can look like a chat, but that no app exports."""
_MOST_NAMED = 20
_MOSTLY = 0.6
_SKETCH = 64
_SENTENCE_END = re.compile(r"[.!?。！？\n]")
_TABLES = ("CSV", "TSV", "JSON", "JSON Lines")
SKIPPED = "Skipped: "
"""Begins the note that names the files which were not read."""

logging.getLogger("pypdf").addHandler(logging.NullHandler())  # else it prints each flaw of a file


@dataclass(frozen=True, eq=False)
class Documents:
    texts: dict[str, str]
    """By path within their folder, in order."""
    notes: tuple[str, ...]

    @cached_property
    def digest(self) -> str:
        return fingerprint({name: digest(text) for name, text in self.texts.items()})

    @cached_property
    def sketch(self) -> list[int]:
        """The smallest hashes of its sentences: a sample that tells an edited text from another (MinHash)."""
        sentences = (
            sentence.strip() for text in self.texts.values() for sentence in _SENTENCE_END.split(text)
        )
        return heapq.nsmallest(_SKETCH, {zlib.crc32(sentence.encode()) for sentence in sentences if sentence})


def share_most_sentences(ours: Sequence[int], theirs: Sequence[int]) -> bool:
    """From two sketches, whether half of the smaller text is in the larger."""
    limit = min((sketch[-1] for sketch in (ours, theirs) if len(sketch) == _SKETCH), default=math.inf)
    a, b = ({value for value in sketch if value <= limit} for sketch in (ours, theirs))
    return bool(a & b) and 2 * len(a & b) >= min(len(a), len(b))


def name_of(path: str | Path) -> str:
    """As valid text, and the same on every file system."""
    return unicodedata.normalize("NFC", os.fsencode(path).decode(errors="replace"))


def decoded(path: Path, notes: list[str]) -> str:
    data, found = to_utf8(path.read_bytes(), cure="save it as UTF-8")
    notes += found
    return data.decode().replace("\r\n", "\n").replace("\r", "\n")


def read_documents(given: str, key: str, gives_answers: Callable[[Path], bool] | None = None) -> Documents:
    """Read a file or a folder. `key` is the setting that names it, and `gives_answers` tells a sheet."""
    root = Path(os.path.expanduser(given))
    if not root.exists():
        raise InputError(f"{key}={given}: there is no such file or folder. Check its path.")
    files, skipped = choose_files(root)
    too_much = f"{key}={given} has more than the limit of {MOST_CHARACTERS:,} characters. Give a part of it."
    if sum(path.stat().st_size for path in files if path.suffix.lower() in _TEXT) > MOST_CHARACTERS:
        raise InputError(too_much)

    def name_within(path: Path) -> str:
        return name_of(path.relative_to(root).as_posix() if root.is_dir() else path.name)

    texts, notes, size = {}, list[str](), 0
    for path in files:
        own_notes: list[str] = []
        try:
            if gives_answers and gives_answers(path):
                raise InputError("it is a sheet of questions with their answers")
            text = _text(path, own_notes)
        except InputError as error:
            skipped[path] = str(error).rstrip(".")
            continue
        texts[name_within(path)] = text
        notes += [f"{name_within(path)}: {note}" for note in own_notes]
        if (size := size + len(text)) > MOST_CHARACTERS:
            raise InputError(too_much)
    reasons = [f"{name_within(path)} ({reason})" for path, reason in sorted(skipped.items())]
    if not texts:
        raise InputError(
            f"{key}={given} has no text to read: {'; '.join(reasons[:_MOST_NAMED]) or 'it is empty'}. "
            "Give text, Markdown, HTML, PDF, Word (.docx) or a chat export."
        )
    notes = notes[:_MOST_NAMED] + ([f"{SKIPPED}{'; '.join(reasons)}."] if reasons else [])
    return Documents(dict(sorted(texts.items())), tuple(notes))


def _text(path: Path, notes: list[str]) -> str:
    suffix = path.suffix.lower()
    if not path.is_file() or suffix not in (".pdf", ".docx", ".zip", *_HTML, *_TEXT, *_DATA):
        raise InputError("not a kind of file that is read")
    try:
        if suffix == ".pdf":
            text = _pdf(path, notes)
        elif suffix == ".docx":
            text = _word(path)
        else:
            text = _chat_or_text(path, notes)
            text = _markdown(text) if suffix in _HTML else text
    except InputError:
        raise
    except Exception as error:  # the libraries' errors share no narrower base
        raise InputError(f"it cannot be read: {type(error).__name__}") from error
    text = whole_characters(text).strip()
    if not text or "\0" in text[:4096]:
        raise InputError("it has no text; a scan needs OCR first" if suffix == ".pdf" else "it has no text")
    if is_own_output(text):
        raise InputError(OWN_OUTPUT)
    # Before the text is cut into passages, since a private key is longer than one.
    masked = mask_issued(text)
    if masked.strip() == MASK or (suffix in _DATA and masked != text and "PRIVATE KEY" in text):
        raise InputError("it holds a secret key")
    if mask_prompt(text) != text:
        notes.append(f"It holds a token or a key, which is sent as {MASK}.")
    return masked


def _pdf(path: Path, notes: list[str]) -> str:
    from pypdf import PdfReader

    pages = [page.extract_text().replace("\0", "").strip() for page in PdfReader(path).pages]
    if any(pages) and (blank := pages.count("")):
        notes.append(f"{blank:,} of its {len(pages):,} pages have no text, and may be scans.")
    return "\n\n".join(filter(None, pages))


def _word(path: Path) -> str:
    import mammoth

    with path.open("rb") as file:
        return _markdown(mammoth.convert_to_html(file, convert_image=lambda _: []).value)


def _markdown(html: str) -> str:
    """Headings, lists and tables keep their shape."""
    from markdownify import markdownify

    plain = ["a", "img", "b", "strong", "i", "em"]
    return markdownify(
        html,
        sup_symbol="<sup>",
        sub_symbol="<sub>",
        strip=plain,
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
    )


def _chat_or_text(path: Path, notes: list[str]) -> str:
    """Any text as it is, but whatever a chat reader recognises only with its contact details redacted."""
    is_zip = path.suffix.lower() == ".zip"
    text = "" if is_zip else decoded(path, notes)
    try:
        chat = read_chat(path)
    except InputError as error:
        cause = error.__cause__
        if is_zip:
            raise InputError(f"a zip is read only as a chat export. {cause}") from error
        if isinstance(cause, UnreadExport):
            raise InputError(f"it is a chat that cannot be read. {cause}") from error
        if isinstance(cause, NotAChat):
            return text
        if path.suffix.lower() in _KEPT_WHOLE:
            return _redacted(text, notes)
        if is_table(path) and redact(text) == text:  # such as a list of posts, with nothing to redact
            return text
        raise InputError(f"it is a chat that cannot be read. {_cure_for_chat(str(cause))}") from error
    messages = "\n".join(f"[{each.date}] {each.sender}: {each.text}" for each in redacted_messages(chat))
    # A table's other columns may matter, and so does the rest of a text that only quotes a chat.
    is_quoted = path.suffix.lower() in _TEXT and _letters(messages) < _MOSTLY * _letters(text)
    if not (chat.format in _TABLES or is_quoted or path.suffix.lower() in _KEPT_WHOLE):
        notes.append(
            f"It was read as a chat ({chat.format}), with email addresses and phone numbers redacted. "
            "`receipts read` says what was left out."
        )
        return messages
    return _redacted(text, notes)


def _cure_for_chat(cause: str) -> str:
    """The reader's own words, with the option of `receipts read` in place of the Poem eval's key."""
    cause = re.sub(r"conversation\.\w+ \(for `receipts read`, (--[\w-]+)\)", r"\1", cause)
    return f"{cause} Convert it with `receipts read FILE --format json`, and put that output in the folder"


def _redacted(text: str, notes: list[str]) -> str:
    redacted = redact(text)
    if redacted != text:
        notes.append("It holds a chat, so its email addresses and phone numbers are redacted.")
    return redacted


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))
