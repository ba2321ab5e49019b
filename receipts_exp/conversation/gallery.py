"""The Gallery: the letters of Robert Browning and Elizabeth Barrett, from Project Gutenberg."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from receipts_exp.conversation.messages import Conversation, Message, Source
from receipts_exp.errors import InputError

EBOOKS = (16182, 73891)
SENDERS = {"_R.B. to E.B.B._": "Robert", "_E.B.B. to R.B._": "Elizabeth"}
CREDIT = (
    "The letters of Robert Browning and Elizabeth Barrett, from Project Gutenberg ebooks 16182 and 73891 "
    "(public domain in the United States)."
)
PUBLISHED = "573 Messages (287 by Elizabeth, 25 approximate) from 1845-01-10 to 1846-09-19"
PUBLISHED_SNIPPETS = 12_513

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = re.compile(
    r"\b(Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\.?\s+(\d{1,2})(?:st|nd|rd|th)?,?\s+(18\d\d)",
    re.IGNORECASE,
)
_BACK_MATTER = re.compile(
    r"^(?:(?:INDEX|CONTENTS|FOOTNOTES?:?|ADVERTISEMENTS?)$|END OF THE |_?Spottiswoode|SMITH, ELDER)",
    re.MULTILINE,
)


class Gallery(Source):
    url: str
    """With `{id}` for the ebook's number."""

    @property
    def title(self) -> str:
        return "gallery"

    def load(self, data_dir: Path) -> tuple[Conversation, str, str]:
        files = {path: self.url.replace("{id}", str(id)) for path, id in gallery_files(data_dir).items()}
        if not all(path.exists() for path in files):
            from receipts_exp.download import download

            download(files)
        messages = read_letters([_book(path) for path in files])
        if not messages:
            raise InputError(
                f"The files in {data_dir / 'gallery'} hold no letters. Delete them and run again."
            )
        found = _describe(messages)
        notes = (
            ()
            if found == PUBLISHED
            else (f"The Gallery has {found}, but the published eval had {PUBLISHED}.",)
        )
        conversation = Conversation(messages, True, CREDIT, notes, PUBLISHED_SNIPPETS)
        return conversation, *self.roles("Robert", "Elizabeth")


def gallery_files(data_dir: Path) -> dict[Path, int]:
    return {data_dir / "gallery" / f"pg{id}.txt": id for id in EBOOKS}


def read_letters(books: Sequence[str]) -> tuple[Message, ...]:
    """A letter with no date, or one out of order, takes the date before it and is marked approximate."""
    messages: list[Message] = []
    for sender, lines in (letter for book in books for letter in _letters(book)):
        header = list(takewhile(lambda line: not line.strip() or line.startswith(" " * 8), lines))
        written, previous = _date(" ".join(header)), messages[-1].date if messages else None
        date = max(filter(None, (written, previous)), default=None)
        if date is None:
            raise InputError("The Gallery's first letter has no date. Delete its files and run again.")
        messages.append(Message(len(messages), sender, date, _body(lines[len(header) :]), date != written))
    return tuple(messages)


def _book(path: Path) -> str:
    """The text between Gutenberg's markers."""
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"{path} cannot be read as UTF-8 text ({error}). Delete it and run again."
        ) from error
    start, end = text.find("*** START OF"), text.find("*** END OF")
    if not 0 <= start < end:
        raise InputError(f"{path} is not a whole Project Gutenberg ebook. Delete it and run again.")
    return text[start:end]


def _letters(book: str) -> Iterator[tuple[str, list[str]]]:
    lines = book.split("\n")
    starts = [index for index, line in enumerate(lines) if line in SENDERS]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        yield SENDERS[lines[start]], lines[start + 1 : end]


def _date(header: str) -> dt.date | None:
    match = _DATE.search(header)
    try:
        return (
            dt.date(int(match[3]), _MONTHS.index(match[1][:3].lower()) + 1, int(match[2])) if match else None
        )
    except ValueError:
        return None


def _body(lines: Sequence[str]) -> str:
    """The prose alone: no editor's brackets, verse or signature."""
    text = _BACK_MATTER.split("\n".join(lines), maxsplit=1)[0]
    text = re.sub(r"\[[^\]]*\]", " ", text).replace("_", "")
    paragraphs = [
        part for part in re.split(r"\n\s*\n", text) if not re.search(r"^[ \t]+\S", part, re.MULTILINE)
    ]
    return "\n\n".join(filter(None, (" ".join(paragraph.split()) for paragraph in paragraphs)))


def _describe(messages: Sequence[Message]) -> str:
    hers, approximate = sum(m.sender == "Elizabeth" for m in messages), sum(m.approximate for m in messages)
    span = f"from {messages[0].date} to {messages[-1].date}"
    return f"{len(messages)} Messages ({hers} by Elizabeth, {approximate} approximate) {span}"
