"""Run each page's commands, in order, with every default endpoint replaced by a loopback one."""

import os
import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from receipts_exp.config import composer
from tests.support.commands import ROOT, TOKEN
from tests.support.judge import agent_and_judge

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "benchmarks/README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RUN_ELSEWHERE = ("make test", "make ui", "make bench", "export ")


def reply(exchange):
    return (
        exchange.answer()
        if "## " in exchange.prompt and "snippet" in exchange.prompt[:999]
        else agent_and_judge(exchange)
    )


@pytest.fixture
def workplace(receipts, endpoint, with_data, monkeypatch, tmp_path):
    """A folder like a clone's, with a WhatsApp export of the sample chat."""
    conf = shutil.copytree(ROOT / "conf", tmp_path / "conf")
    for path in (conf / "model").glob("*.yaml"):
        path.write_text(re.sub(r"base_url: http.*", f"base_url: {endpoint.url}", path.read_text()))
    (conf / "config.yaml").write_text(
        (conf / "config.yaml").read_text().replace("enabled: true", "enabled: false")
    )
    monkeypatch.setattr(composer, "CONF", conf)
    for name in ("HF_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, TOKEN)
    endpoint.script = reply
    for run in (ROOT / "runs").glob("published-*"):
        shutil.copytree(run, Path("runs") / run.name)
    rows = [
        row.split("\t")
        for row in (ROOT / "receipts_exp/conversation/sample_chat.tsv").read_text().splitlines()
    ]
    lines = (
        f"[{'/'.join(date.split('-')[::-1])}, 09:41:00] {sender}: {text}\r\n" for date, sender, text in rows
    )
    with zipfile.ZipFile("WhatsApp Chat with Zoë (1).zip", "w") as archive:
        archive.writestr("_chat.txt", "".join(lines))


def as_words(line):
    """What `receipts` is given, asking make itself what a target would run."""
    if line.startswith("make "):
        dry = "make", "--no-print-directory", "-n", "-o", ".venv/.base", *shlex.split(line, comments=True)[1:]
        alone = {**os.environ, "MAKEFLAGS": ""}  # or the ARGS of `make test` would reach it
        line = subprocess.run(dry, cwd=ROOT, env=alone, capture_output=True, text=True, check=True).stdout
    program, *words = shlex.split(line, comments=True)
    assert Path(program).name == "receipts", line
    return words[: words.index(">")] if ">" in words else words


def commands(page):
    blocks = (text for kind, text in BLOCK.findall(page.read_text()) if kind == "sh")
    return [
        line
        for text in blocks
        for line in text.replace("\\\n", "").splitlines()
        if not line.startswith(RUN_ELSEWHERE)
    ]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) or "```python" in page.read_text()],
    ids=lambda page: page.name,
)
def test_a_page_s_examples_work(page, receipts, endpoint, workplace):
    snippets = []
    for kind, text in BLOCK.findall(page.read_text()):
        if text.startswith("# mine/"):
            name, _, content = text.partition("\n")
            Path(name[2:]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[2:]).write_text(content)
        elif kind == "python":
            snippets.append(text)
    for line in commands(page):
        done = receipts(*as_words(line.replace("http://localhost:8080/v1", endpoint.url)))
        assert done.out or done.err, line
        assert "Failed calls" not in done.out or "published" in done.out, line
    names = {}
    for snippet in snippets:
        exec(snippet, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
