"""The published eval's check values, on the real letters."""

import datetime as dt
import functools
import http.server
import threading
from collections import Counter
from pathlib import Path

import pytest

from receipts_exp.conversation.gallery import EBOOKS, Gallery
from receipts_exp.task import Setup
from receipts_exp.tasks.poems.conditions import Tail
from receipts_exp.tasks.poems.metrics import expected_coverage
from receipts_exp.tasks.poems.pickers import Draws, RandomPicker
from receipts_exp.tasks.poems.settings import load_material
from tests.support.commands import closed_port


def load(data_dir):
    return load_material(
        Gallery(giver=None, recipient=None, url="http://127.0.0.1:9/{id}"), Setup(data_dir, 2, 1)
    )


@pytest.fixture(scope="module")
def whole(shared_data):
    material = load(shared_data)
    assert (material.giver, material.recipient, material.notes) == ("Robert", "Elizabeth", ())
    return material.whole


def test_messages(whole):
    assert Counter(message.sender for message in whole.messages) == {"Elizabeth": 287, "Robert": 286}
    assert (whole.span.first, whole.span.last) == (dt.date(1845, 1, 10), dt.date(1846, 9, 19))
    assert sum(message.approximate for message in whole.messages) == 25


def test_snippets(whole):
    assert Counter(snippet.message.sender for snippet in whole.snippets) == {
        "Elizabeth": 8469,
        "Robert": 4044,
    }
    assert [whole.per_bucket[b] for b in range(10)] == [354, 241, 371, 533, 713, 1332, 1647, 2085, 2304, 2933]
    receipts = [
        (m.ordinal, m.sender, str(m.date), m.approximate)
        for m, _ in (whole.snippets[2080], whole.snippets[11452])
    ]
    assert receipts == [(140, "Elizabeth", "1845-10-27", True), (528, "Elizabeth", "1846-08-29", False)]


def test_the_last_tenth(whole):
    tail = whole.only(Tail(name="last10", share=0.1).show(whole.messages))
    first = tail.messages[0]
    assert (len(tail.messages), first.ordinal, str(first.date), len(tail.snippets)) == (
        58,
        515,
        "1846-08-24",
        1475,
    )


def test_the_first_random_poem(whole):
    draws = Draws("random-0")
    assert [draws.fraction(), draws.fraction()] == pytest.approx([0.0902949595, 0.1662597288], abs=1e-10)
    picks = sorted(int(pick.id[1:]) for pick in RandomPicker(whole).pick(0, "birthday"))
    assert picks == [2080, 2248, 3533, 3658, 4520, 6533, 9197, 11452]


def test_chance_coverage(whole):
    assert [expected_coverage(n, whole) for n in (0, 11, 14)] == pytest.approx([0, 0.5806, 0.6426], abs=5e-5)


def test_the_free_baselines(receipts, with_data):
    receipts.run("-m", "condition=random,stratified")
    random, stratified = (group["metrics"] for group in receipts.report()["groups"])
    assert (random["timeline_coverage"], random["sender_balance"]) == pytest.approx(
        (0.56, 0.455646), abs=1e-6
    )
    assert min(stratified["timeline_coverage"], stratified["sender_balance"]) > 0.9


def copy_books(source, target, change):
    (target / "gallery").mkdir(parents=True)
    for path in (source / "gallery").iterdir():
        (target / "gallery" / path.name).write_bytes(change(path.read_text("utf-8-sig")).encode())


def test_a_reissue_with_a_bom_and_crlf_reads_the_same(whole, shared_data, tmp_path):
    copy_books(shared_data, tmp_path, lambda text: "\ufeffNew words.\r\n" + text.replace("\n", "\r\n"))
    assert load(tmp_path).whole.digest == whole.digest


def test_a_changed_edition_is_told(shared_data, tmp_path):
    copy_books(shared_data, tmp_path, lambda text: text.replace("\n_E.B.B. to R.B._\n", "\n", 1))
    assert "The Gallery has 571 Messages" in load(tmp_path).notes[0]


def test_it_is_downloaded_once(receipts, shared_data):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=shared_data / "gallery")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"conversation.url=http://127.0.0.1:{server.server_port}/pg{{id}}.txt"
        assert "Downloading" in receipts.run("experiment=random", url).err
        server.shutdown()
    assert "Downloading" not in receipts.run("experiment=random", url).err


def test_offline_it_says_which_files_to_put_where(receipts):
    said = receipts.run(
        "experiment=random", f"conversation.url=http://127.0.0.1:{closed_port()}/{{id}}", code=2
    ).err
    assert all(str(Path("data/gallery") / f"pg{id}.txt") in said for id in EBOOKS)
    assert not Path("runs").exists()
