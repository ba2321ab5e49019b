"""From documents and a sheet of questions to passages and probes."""

import os
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Literal

from receipts_exp.errors import InputError
from receipts_exp.fingerprint import digest, fingerprint
from receipts_exp.grading.words import words
from receipts_exp.memories.history import Probe, Turn, turn_tokens
from receipts_exp.settings import Settings
from receipts_exp.task import Setup
from receipts_exp.tasks.documents import name_of, read_documents
from receipts_exp.tasks.qa.sheet import Row, read_sheet
from receipts_exp.tasks.questions import History, Questions, QuestionSettings, QuestionTask

PASSAGE = 1000
"""The most characters of a passage. It ends at the strongest break in its second half."""
_BREAKS = tuple(map(re.compile, (r"\n\s*\n(?=#)", r"\n\s*\n", r"[.!?]\s|[。！？]", r"\n", r"\s")))
_NEVER_A_SHEET = (".pdf", ".docx", ".zip", ".html", ".htm", ".xhtml", ".xml")
_EXAMPLE = Path(__file__).with_name("example")
_MOST_PLACES, _MOST_NAMED = 50, 5


class Files(Settings):
    """With neither, the example is used."""

    documents: str | None
    questions: str | None


class QaSettings(QuestionSettings):
    qa: Files
    grader: Literal["judge", "exact", "contains", "f1"]

    def traits(self) -> dict[str, object]:
        documents = name_of(Path(self.qa.documents).resolve().name) if self.qa.documents else "example"
        return self._traits({"documents": documents}, {"grader": self.grader})

    def open(self, setup: Setup) -> QuestionTask:
        questions = setup.once(self.qa, lambda: _read(self.qa))
        if self.retrieval_only and not any(x.evidence for each in questions.histories for x in each.probes):
            raise InputError(
                "retrieval_only=true measures whether quotations are recalled, and no question has one that "
                "is in "
                "the documents. Add a column `evidence`."
            )
        longest = max(sum(map(turn_tokens, each.turns)) for each in questions.histories)
        if (tokens := self._tokens()) and longest <= tokens:
            note = (
                f"The text's {longest:,} tokens fit in memory.tokens={tokens}, so nothing is left out. Lower "
                "that."
            )
            questions = replace(questions, notes=(*questions.notes, note))
        return self._task("qa", questions, setup)


def passages(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + PASSAGE
        for pattern in _BREAKS if end < len(text) else ():
            if breaks := [each.end() for each in pattern.finditer(text, start + PASSAGE // 2, end)]:
                end = breaks[-1]
                break
        yield from filter(None, [text[start:end].strip()])
        start = end


class _Shelf:
    """The passages of some documents, as turns that begin with their file's name."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._passages = [(name, passage) for name, text in texts.items() for passage in passages(text)]
        self.turns = [
            Turn(n, n, "user", f"[{name}]\n{text}", None) for n, (name, text) in enumerate(self._passages)
        ]

    @cached_property
    def _letters(self) -> tuple[str, list[int]]:
        """All the words, with a space before each, and where each passage ends."""
        parts = ["".join(f" {word}" for word in words(text)) for _, text in self._passages]
        return "".join(parts) + " ", list(accumulate(map(len, parts)))

    def places_of(self, quotation: str) -> tuple[frozenset[int], ...]:
        """Case, punctuation and line breaks do not matter."""
        (text, ends), wanted, at = self._letters, f" {' '.join(words(quotation))} ", -1
        found: list[frozenset[int]] = []
        while wanted.strip() and len(found) < _MOST_PLACES and (at := text.find(wanted, at + 1)) >= 0:
            found.append(
                frozenset(range(bisect_right(ends, at), bisect_right(ends, at + len(wanted) - 2) + 1))
            )
        return tuple(found)


def _read(files: Files) -> Questions:
    if bool(files.documents) != bool(files.questions):
        raise InputError(
            "Give both qa.documents=FILE_OR_FOLDER and qa.questions=FILE, or neither for the example."
        )
    sheet, notes = Path(os.path.expanduser(files.questions or _EXAMPLE / "questions.csv")), list[str]()
    rows = read_sheet(sheet, notes if files.questions else [])
    documents = read_documents(
        files.documents or str(_EXAMPLE / "documents"),
        "qa.documents",
        partial(_is_a_sheet, {row.question for row in rows}),
    )
    by_document, named = defaultdict[str, dict[str, Row]](dict), _by_name(list(documents.texts))
    for row in rows:
        name = _document_of(row, named)
        id = fingerprint({"question": row.question, "document": name or None})
        if (first := by_document[name].setdefault(id, row)).answers != row.answers:
            raise InputError(
                f"In {sheet}, {first.place} and {row.place} ask the same, with other answers. Keep one, with "
                "| "
                "between its right answers."
            )
    histories, unfound = [], list[str]()
    for name, own in by_document.items():
        shelf, probes = _Shelf({name: documents.texts[name]} if name else documents.texts), []
        for id, row in sorted(own.items()):
            found = tuple(map(shelf.places_of, row.evidence))
            unfound += [] if all(found) else [row.place]
            found = found if all(found) else ()
            cited = frozenset(turn for places in found for place in places for turn in place)
            probes.append(Probe(id, row.category, row.question, row.answers, cited, found))
        histories.append(History(f"text-{fingerprint({'document': name})}", shelf.turns, probes))
    # The order of their hashes is a random one, which stopping early needs, and it owes nothing to the rows.
    order = sorted(probe.id for each in histories for probe in each.probes)
    if len(order) < len(rows):
        notes.append(f"Rows that repeat a question, which is asked once: {len(rows) - len(order):,}.")
    if unfound:
        which = ", ".join(unfound[:_MOST_NAMED] + ["…"] * (len(unfound) > _MOST_NAMED))
        notes.append(
            f"Questions whose evidence is not in the text, and which have no recall: {len(unfound):,} "
            f"({which})."
        )
    credit = "" if files.documents else "The example's documents and questions are model-written."
    hashes = {name: digest(text)[:12] for name, text in documents.texts.items()}
    return Questions(
        histories,
        order,
        documents.digest,
        (*documents.notes, *notes),
        credit,
        files=hashes,
        sketch=documents.sketch,
    )


def _is_a_sheet(questions: set[str], path: Path) -> bool:
    """Whether the file is a sheet that shares one of these questions, or cites evidence as only sheets do.

    Any other table of questions and answers, such as a help desk's, is a document.
    """
    try:
        rows = read_sheet(path, []) if path.suffix.lower() not in _NEVER_A_SHEET else []
    except InputError:
        return False
    return any(row.question in questions or row.evidence for row in rows)


def _by_name(names: Sequence[str]) -> dict[str, list[str]]:
    """A document goes by its path, and by its name with or without its ending, in any case."""
    found = defaultdict(list)
    for name in names:
        path = PurePosixPath(name.casefold())
        for key in {str(path), path.name, path.stem}:
            found[key].append(name)
    return found | {name: [name] for name in names}


def _document_of(row: Row, named: dict[str, list[str]]) -> str:
    """The typed path may begin with the documents' own folder."""
    parts = PurePosixPath(unicodedata.normalize("NFC", row.document).replace("\\", "/")).parts
    ends = ("/".join(parts[start:]) for start in range(len(parts)))
    found = next((named[key] for end in ends for key in (end, end.casefold()) if key in named), [])
    if row.document and len(found) != 1:
        choices = sorted(found or {name for names in named.values() for name in names})
        raise InputError(
            f"The document '{row.document}' of {row.place} "
            f"{'fits several files' if found else 'was not read'}. "
            f"Choose from: {', '.join(choices[:20])}{', …' * (len(choices) > 20)}."
        )
    return found[0] if found else ""
