"""Only the user's documents are sent: no secret, no raw chat, and nothing that holds the answers."""

import json
import shutil
from pathlib import Path

import pytest

import receipts_exp
from receipts_exp.errors import InputError
from receipts_exp.secrets import mask, mask_prompt, remember, remember_environment
from receipts_exp.tasks.documents import read_documents
from tests.support.commands import TOKEN, stored_bytes, write_chat
from tests.support.vaults import write_reports

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU\n" * 60 + "AA==\n"
KEY += "-----END OPENSSH PRIVATE KEY-----\n"
ISSUED = "ghp_" + "a1B2" * 9
PHONE = "+1 202 555 0147"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def read(folder="docs"):
    return read_documents(folder, "qa.documents")


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("id_rsa", KEY, "id_rsa"),
        ("backup", KEY, "backup"),
        *(
            (name, "hunter2", name)
            for name in ("credentials (1).json", "aws_credentials.txt", "passwords.md")
        ),
        *(
            (name, "hunter2", name)
            for name in ("my passwords.txt", "secrets.prod.yaml", "token", "secrets.txt")
        ),
        ("credentials.json", '{"password": "hunter2"}', "credentials.json"),
        ("prod_secrets.yaml", "password: hunter2", "prod_secrets.yaml"),
        ("project-1a2b.json", json.dumps({"private_key": KEY}), "project-1a2b.json"),
        (".env", "PASSWORD=hunter2", ".env"),
        ("node_modules/left-pad/README.md", "Pads.", "node_modules"),
        ("env/pyvenv.cfg", "home = /usr/bin", "env"),
    ],
)
def test_what_is_no_document_is_skipped_and_named(receipts, name, text, named):
    write({"docs/secrets.md": "How we keep secrets.", f"docs/{name}": text})
    assert list(read().texts) == ["secrets.md"]
    assert f"Skipped: {named} (" in read().notes[-1]


def test_a_link_is_read_only_if_it_leads_to_a_document(receipts):
    write({"docs/a.md": "A.", "docs/.env": "hidden", "outside/b.md": "B."})
    links = {"in.md": "a.md", "out.md": "../outside/b.md", "env.md": ".env", "all": "../outside", "no": "x"}
    for name, target in links.items():
        Path("docs", name).symlink_to(target)
    assert list(read().texts) == ["a.md", "in.md"]
    assert read().notes[-1].count("it is a link") == 4


def test_gitignore_is_obeyed_as_git_does(receipts):
    Path(".git").mkdir()
    write({".gitignore": "*.log\ndata/*\n", "docs/.gitignore": "private/\n/top.md\n!keep.log\n"})
    names = "a.md", "a.log", "keep.log", "private/b.md", "top.md", "sub/top.md"
    write({f"docs/{name}": "Text." for name in names} | {"data/c.md": "Text."})
    assert list(read().texts) == ["a.md", "keep.log", "sub/top.md"]
    assert list(read("data").texts) == ["c.md"]


def test_tokens_in_a_note_are_not_sent_stored_or_exported(receipts, qa, endpoint, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", other := "0f9e8d7c6b5a49382716")
    write_reports(2, 600)
    write({"reports/a note.md": f"{TOKEN} {other} {ISSUED} The key:\n{KEY}\nThe end."})
    assert "a note.md: It holds a token" in receipts.run("experiment=qa", *qa, "memory=in_context").err
    receipts("export", "qa", "out")
    prompt = receipts("plan", "experiment=qa", *qa, "--prompt").out
    everything = " ".join([prompt, *(x.prompt for x in endpoint.requests)]).encode()
    everything += stored_bytes("runs") + stored_bytes("out")
    assert "*** *** *** The key:\n***\n\nThe end." in prompt
    assert not [secret for secret in (TOKEN, other, ISSUED, "b3BlbnNz") if secret.encode() in everything]


def test_a_token_in_a_chat_is_not_sent_or_stored(receipts, paid, endpoint):
    rows = [(f"2023-01-{n + 1:02}", "AB"[n % 2], f"take {ISSUED} for day {n}") for n in range(20)]
    receipts.run(*paid[1:], f"conversation.path={write_chat('chat.jsonl', rows)}", "poems=1")
    assert "take *** for" in endpoint.requests[0].prompt
    assert ISSUED.encode() not in stored_bytes("runs")


def test_ordinary_words_are_not_taken_for_tokens(monkeypatch):
    remember("not-needed")
    monkeypatch.setenv("SORT_KEY", "customer_account_number")
    remember_environment()
    text = "customer_account_number: a task-specific-fine-tuning-2024-recipe with "
    text += "sk-learn-is-a-library-for-learning is not-needed."
    assert mask_prompt(text) == text
    assert mask(f"key={ISSUED}.") == "key=***."


@pytest.mark.parametrize(
    ("name", "text", "cure"),
    [
        ("chat.txt", f"01/02/2023, 10:00 - Ada: call {PHONE}\n01/02/2023, 10:01 - Ben: ok\n", "--date-order"),
        (
            "chat.csv",
            f"date,sender,text,chat\n2023-01-02,A,{PHONE},x\n2023-01-02,B,ok,y\n2023-01-02,C,hi,y\n",
            "--chat",
        ),
        ("chat.html", f'<html><div class="page_wrap">{PHONE}</div></html>', "JSON"),
    ],
)
def test_a_chat_that_cannot_be_read_is_skipped_with_the_cure(receipts, name, text, cure):
    write({"docs/a.md": "A.", f"docs/{name}": text})
    assert list(read().texts) == ["a.md"]
    assert cure in read().notes[-1]
    with pytest.raises(InputError, match=cure):
        read(f"docs/{name}")


def test_the_cure_for_an_unclear_chat_gives_a_redacted_document(receipts):
    write({"chat.txt": f"01/02/2023, 10:00 - Ada: call {PHONE}\n01/02/2023, 10:01 - Ben: ok\n"})
    write({"docs/chat.json": receipts("read", "chat.txt", "--format", "json", "--date-order", "dmy").out})
    assert '"2023-02-01", "text": "call [phone]"' in read().texts["chat.json"]


def test_a_chat_of_few_words_and_a_table_of_messages_are_redacted(receipts):
    media = "13/02/2023, 10:00 - Ada: <Media omitted>\n" * 20
    write({"docs/chat.txt": f"{media}13/02/2023, 10:01 - Ben: {PHONE}\n"})
    write({"docs/chat.csv": f"date,sender,text\n2023-01-02,A,{PHONE}\n", "docs/office.md": PHONE})
    write({"docs/chat.log": f"01/02/2023, 10:00 - Ada: call {PHONE}\n01/02/2023, 10:01 - Ben: ok\n"})
    assert [name for name, text in read().texts.items() if PHONE in text] == ["office.md"]


def test_our_own_output_is_never_a_document_under_any_name(receipts, qa, endpoint):
    write_reports(4, 600)
    brief = receipts.run("experiment=qa", *qa, "memory=in_context,no_memory").out
    receipts("export", "qa", "out")
    outputs = {"brief.txt": brief, "frame.csv": receipts_exp.load_run("qa").samples.to_csv()}
    for format in ("html", "md", "json", "csv"):
        outputs[f"one.{format}"] = receipts("report", "qa", "--format", format).out
        outputs[f"two.{format}"] = receipts(
            "compare", "qa:in_context", "qa:no_memory", "--format", format
        ).out
    outputs |= {"show.txt": receipts("show", "qa").out, "calls.txt": receipts("show", "qa", "--calls").out}
    for path in ("samples.jsonl", "README.md", "recipe.json", "run/calls.jsonl", "run/runs.jsonl"):
        outputs[f"x-{Path(path).name}"] = Path("out", path).read_text()
    outputs["old.csv"] = Path("questions.csv").read_text()
    outputs["old.json"] = json.dumps([{"question": "What is the code of vault1?", "answer": "pewter1"}])
    write({f"reports/{name}": text for name, text in outputs.items()})
    shutil.copytree("out", "reports/sent")
    made = len(endpoint.requests)
    said = receipts.run("experiment=qa", *qa, "memory=in_context,no_memory").err
    assert [name for name in [*outputs, "sent"] if f" {name} (" not in said] == []
    assert len(endpoint.requests) == made


def test_a_help_desk_s_table_of_other_questions_is_a_document(receipts, qa):
    write_reports(2, 600)
    write({"reports/faq.csv": "question,answer\nWhen do you open?,At nine.\n"})
    assert "At nine." in receipts("plan", "experiment=qa", *qa, "--prompt").out
