"""Documents and sheets, as people save them."""

import datetime as dt
import json

import docx
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from receipts_exp.errors import InputError
from receipts_exp.grading.words import contains
from receipts_exp.tasks import documents
from receipts_exp.tasks.documents import read_documents
from receipts_exp.tasks.qa.sheet import read_sheet
from receipts_exp.tasks.qa.task import PASSAGE, passages

ROWS = [("Où, alors?", ("007", "no")), ("When?", ("1.50",))]
OBJECTS = '{"question": "Où, alors?", "answers": ["no", "007"]}', '{"question": "When?", "answer": 1.50}'
SHEETS = {
    "plain.csv": 'question,answer\n"Où, alors?",no | 007\nWhen?,1.50\n'.encode(),
    "windows.csv": (
        "sep=;\r\nMy quiz\r\n\r\nID; Question ;Answer;Answer 2\r\n1;Où, alors?;no;007\r\n;;;\r\n2;When?;1.50"
    ).encode("cp1252"),
    "unicode.txt": 'answer\tquestion\n["no", "007"]\tOù, alors?\n1.50\tWhen?'.encode("utf-16"),
    "lines.jsonl": "\n\n".join(OBJECTS).encode("utf-8-sig"),
    "wrapped.json": f'{{"version": 1, "questions": [{", ".join(OBJECTS)}]}}'.encode(),
    "list.yaml": "- {question: 'Où, alors?', answer: [no, 007], document: null}\n"
    "- question: When?\n  answer: 1.50".encode(),
}


def read(path):
    return [(row.question, row.answers) for row in read_sheet(path, [])]


@pytest.mark.parametrize("name", SHEETS)
def test_every_form_of_sheet_gives_the_same_text(tmp_path, name):
    (tmp_path / name).write_bytes(SHEETS[name])
    assert read(tmp_path / name) == ROWS


def test_excel_s_cells_are_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the quiz"])
    sheet = book.create_sheet("Quiz")
    for row in (["question", "answer"], ["a", 14.0], ["b", 0.15], ["c", dt.date(2024, 5, 1)], ["d", 7]):
        sheet.append(row)
    sheet["B3"].number_format, sheet["B5"].number_format = "0%", "000"
    book.save(tmp_path / "q.xlsx")
    assert [answers[0] for _, answers in read(tmp_path / "q.xlsx")] == ["14", "15%", "2024-05-01", "007"]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        (
            "q.csv",
            "prompt;gold;category\na;b;c",
            "no column `question` or `answer`. The columns found: prompt, gold",
        ),
        ("q.json", json.dumps([{"question": "a", "target": "b"}]), "The columns found: question, target"),
        ("q.csv", "question,answer\nWho, then?,Ada", "Row 2 has more cells"),
        ("q.csv", "question,answer\nWho?,", "no answer in row 2"),
        ("q.csv", 'question,answer\n"Who?,Ada\nWhy?,So', "not closed"),
        ("q.csv", "question,answer", "no questions"),
        ("q.csv", "question,answer\nWho?,Ada\nWho?,Ben", "row 2 and row 3 ask the same"),
        ("q.yaml", "- {question: a, answer: {b: c}}", "not text"),
        ("q.xlsx", "text", "cannot be read as Excel"),
    ],
)
def test_a_bad_sheet_exits_2_before_any_call(receipts, qa, endpoint, tmp_path, name, text, said):
    (tmp_path / name).write_text(text)
    (tmp_path / "a.txt").write_text("Some text.")
    assert said in receipts.run("task=qa", *qa, "qa.documents=a.txt", f"qa.questions={name}", code=2).err
    assert not endpoint.requests


def test_each_kind_of_document_is_read_and_a_scan_is_named(tmp_path):
    (tmp_path / "in").mkdir()
    page, word = Figure(), docx.Document()
    page.savefig(tmp_path / "scan.pdf")
    page.text(0.1, 0.5, "The pears are ripe.")
    page.savefig(tmp_path / "in/a.PDF")
    word.add_paragraph("The pears are ripe.")
    word.add_table(1, 2).cell(0, 1).text = "in a cell"
    word.save(tmp_path / "b.docx")
    files = {
        "c.html": b"<script>x()</script><p>The <b>pears</b> are&#32;ripe.</p>",
        "d.txt": "The pears are ripe.\r\nCafé".encode("utf-16"),
        "e.txt": b"[13/01/2024, 09:41:00] Ada: The pears are ripe.\n"
        b"[13/01/2024, 09:42:00] Ben: ben@example.org",
        **dict.fromkeys(("photo.png", "broken.docx", ".hidden", "~$b.docx"), b"\x89PNG"),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    found = read_documents(str(tmp_path), "qa.documents")
    assert list(found.texts) == ["b.docx", "c.html", "d.txt", "e.txt", "in/a.PDF"]
    assert all("The pears are ripe." in text for text in found.texts.values())
    assert (found.texts["c.html"], "in a cell" in found.texts["b.docx"]) == ("The pears are ripe.", True)
    assert "example.org" not in found.texts["e.txt"]
    assert all(words in found.notes[-1] for words in ("scan.pdf (it has no text", "photo.png", "broken.docx"))


def test_text_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.txt").open("wb") as file:
        file.truncate(documents.MOST_CHARACTERS + 1)
    with pytest.raises(InputError, match="more than the limit"):
        read_documents(str(tmp_path), "qa.documents")


@given(st.lists(st.sampled_from(["word ", "x" * 700, ". ", "\n\n", "# ", "語。"]), max_size=40).map("".join))
def test_passages_lose_nothing(text):
    found = list(passages(text))
    assert "".join("".join(found).split()) == "".join(text.split())
    assert all(0 < len(each) <= PASSAGE for each in found)


@pytest.mark.parametrize("name", ["report.md", "report.txt"])
def test_a_document_that_quotes_a_log_is_kept_whole(tmp_path, name):
    log = "".join(f"2023-05-01 10:00:0{n} INFO: started\n" for n in range(3))
    text = "The harvest was late this year.\n" * 200 + log
    (tmp_path / name).write_text(text)
    assert read_documents(str(tmp_path), "qa.documents").texts == {name: text.strip()}


def test_our_own_results_are_no_documents(tmp_path):
    (tmp_path / "runs/qa").mkdir(parents=True)
    for name in ("runs/qa/calls.jsonl", "runs/qa/report.md", "a.html"):
        (tmp_path / name).write_text("10<sup>6</sup>")
    assert read_documents(str(tmp_path), "qa.documents").texts == {"a.html": "10<sup>6</sup>"}


def test_rounded_cells_times_and_pandas_lists(tmp_path):
    book = openpyxl.Workbook()
    cells = [(1 / 3, "0%"), (2 / 3, "0.00"), (dt.time(9, 30), "h:mm"), ("['Paris', 'Lutetia']", "General")]
    book.active.append(["question", "answer"])
    for number, (value, form) in enumerate(cells, 2):
        book.active.append([f"q{number}", value])
        book.active[f"B{number}"].number_format = form
    book.save(tmp_path / "q.xlsx")
    assert [x for _, x in read(tmp_path / "q.xlsx")] == [("33%",), ("0.67",), ("9:30",), ("Lutetia", "Paris")]


@pytest.mark.parametrize(
    ("reply", "right", "score"),
    [
        ("Hepatitis B", "Hepatitis A", 0),
        ("It is hepatitis A.", "Hepatitis A", 1),
        ("5", "-$5", 0),
        ("5", ".5", 0),
        ("C#", "C++", 0),
        ("Maddocks Lantern", "Maddock's Lantern", 1),
        ("Percy's", "Percy", 1),
        ("$3.50", "3.5", 1),
        ("100.0", "100", 1),
    ],
)
def test_signs_that_change_an_answer_count(reply, right, score):
    assert contains(reply, right) == score
