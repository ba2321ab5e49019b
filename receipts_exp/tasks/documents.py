"""A user's own documents as text: a file or a folder of text, Markdown, HTML, PDF, Word or chat exports."""

import logging
import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from receipts_exp.conversation.chat_file import redacted_messages
from receipts_exp.conversation.chats import read_chat
from receipts_exp.conversation.chats.decoding import to_utf8
from receipts_exp.errors import InputError
from receipts_exp.fingerprint import digest, fingerprint
from receipts_exp.safe_text import whole_characters

MOST_CHARACTERS = 50_000_000
_HTML = (".html", ".htm", ".xhtml")
_TEXT = ("", ".txt", ".text", ".md", ".markdown", ".rst", ".org", ".tex", ".log", ".csv", ".tsv")
_DATA = (".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml")
_MOST_NAMED = 20
_MOSTLY = 0.6

logging.getLogger("pypdf").addHandler(logging.NullHandler())  # else it prints each flaw of a file


@dataclass(frozen=True, eq=False)
class Documents:
    texts: dict[str, str]
    """By path within their folder, in order."""
    notes: tuple[str, ...]

    @cached_property
    def digest(self) -> str:
        return fingerprint({name: digest(text) for name, text in self.texts.items()})


def name_of(path: str | Path) -> str:
    """As valid text, and the same on every file system."""
    return unicodedata.normalize("NFC", os.fsencode(path).decode(errors="replace"))


def decoded(path: Path, notes: list[str]) -> str:
    data, found = to_utf8(path.read_bytes(), cure="save it as UTF-8")
    notes += found
    return data.decode().replace("\r\n", "\n").replace("\r", "\n")


def read_documents(given: str, key: str, without: Path | None = None) -> Documents:
    """`key` is the setting that names them. `without` is a file that must not be shown: the answers."""
    root = Path(os.path.expanduser(given))
    if not root.exists():
        raise InputError(f"{key}={given}: there is no such file or folder. Check its path.")
    found = sorted(_files(root)) if root.is_dir() else [root]
    files = [path for path in found if not (without and path.resolve() == without.resolve())]
    too_much = f"{key}={given} has more than the limit of {MOST_CHARACTERS:,} characters. Give a part of it."
    if sum(path.stat().st_size for path in files if path.suffix.lower() in _TEXT) > MOST_CHARACTERS:
        raise InputError(too_much)
    texts, notes, skipped, size = {}, list[str](), [], 0
    for path in files:
        name, own = name_of(path.relative_to(root).as_posix() if root.is_dir() else path.name), list[str]()
        try:
            texts[name] = _text(path, own)
        except InputError as error:
            skipped.append(f"{name} ({str(error).rstrip('.')})")
            continue
        notes += [f"{name}: {note}" for note in own]
        if (size := size + len(texts[name])) > MOST_CHARACTERS:
            raise InputError(too_much)
    if not texts:
        raise InputError(
            f"{key}={given} has no text to read: {'; '.join(skipped[:_MOST_NAMED]) or 'it is empty'}. "
            "Give text, Markdown, HTML, PDF, Word (.docx) or a chat export."
        )
    notes = notes[:_MOST_NAMED] + ([f"Skipped: {'; '.join(skipped)}."] if skipped else [])
    return Documents(dict(sorted(texts.items())), tuple(notes))


def _files(folder: Path) -> Iterator[Path]:
    """Without hidden files, the locks that Word leaves, and our own results, which hold the right answers."""
    for path in folder.iterdir():
        is_ours = path.is_dir() and any((path / name).exists() for name in ("calls.jsonl", ".exported-files"))
        if not (is_ours or path.name.startswith((".", "~$", "__MACOSX", "mlflow.db", "mlflow-artifacts"))):
            yield from _files(path) if path.is_dir() and not path.is_symlink() else [path] * path.exists()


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
            text = _chat(path, notes) or decoded(path, notes)
    except InputError:
        raise
    except Exception as error:  # the libraries' errors share no narrower base
        raise InputError(f"it cannot be read: {type(error).__name__}") from error
    text = whole_characters(_markdown(text) if suffix in _HTML else text).strip()
    if not text or "\0" in text[:4096]:
        raise InputError("it has no text; a scan needs OCR first" if suffix == ".pdf" else "it has no text")
    return text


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


def _chat(path: Path, notes: list[str]) -> str | None:
    """None for any other text. A table is kept whole, as its other columns may matter."""
    if path.suffix.lower() not in (".txt", ".md", ".zip", *_DATA):
        return None
    try:
        chat = read_chat(path)
    except InputError as error:
        if path.suffix.lower() == ".zip":
            raise InputError(f"a zip is read only as a chat export. {error.__cause__}") from error
        return None
    if chat.format in ("CSV", "TSV", "JSON", "JSON Lines"):
        return None
    text = "\n".join(f"[{each.date}] {each.sender}: {each.text}" for each in redacted_messages(chat))
    if path.suffix.lower() in _TEXT and _letters(text) < _MOSTLY * _letters(decoded(path, [])):
        return None  # it only quotes a chat or a log
    notes.append(
        f"It was read as a chat ({chat.format}), with email addresses and phone numbers redacted. "
        "`receipts read` says what was left out."
    )
    return text


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))
