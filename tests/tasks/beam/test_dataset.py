import json
import random
import threading
import tracemalloc
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from receipts_exp.errors import InputError
from receipts_exp.memories.history import Probe
from receipts_exp.tasks.beam import sources as json_file
from receipts_exp.tasks.beam.dataset import read_pairs, read_probes
from receipts_exp.tasks.beam.sources import Cursor
from tests.tasks.beam.builders import (
    QUESTIONS,
    batches,
    conversation,
    numbered_batches,
    opened,
    plans,
    write_folder,
)

BEAM = "datasets/Mohammadta/BEAM/resolve/3205395e897e7318c7b094ef4e6047b9b82dbb03/data"
BEAM_10M = "datasets/Mohammadta/BEAM-10M/resolve/9b2096193fe74e2837e4713e483351e19817773c/data"
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def turns_of(pairs):
    return [turn for pair in pairs for turn in pair.turns]


def topic(entry):
    return entry.pairs()[0].user.text.split()[0]


def user(content="hello", **more):
    return {"role": "user", "content": content} | more


def write_parquet(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, **options)
    return path


def local(tmp_path, content, **changes):
    path = tmp_path / "mine.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return opened(tmp_path, local_path=path, **changes)


@pytest.fixture
def hub(tmp_path):
    """A loopback stand-in for the hub, which serves the files under `root` and lists what was `asked`."""
    root, asked = tmp_path / "hub", []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code="-", size="-"):
            asked.append(self.path.rsplit("/", 1)[1])

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(root=root, asked=asked, url=f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()


@pytest.mark.parametrize(
    ("split", "name", "turns", "with_evidence", "nuggets"),
    [
        ("100K", "1", 188, 18, 53),
        ("100K", "2", 200, 18, 50),
        ("100K", "3", 194, 18, 48),
        ("500K", "1", 796, 17, 67),
    ],
)
def test_published_conversations_give_the_check_values(
    shared_data, split, name, turns, with_evidence, nuggets
):
    entry = {entry.id: entry for entry in opened(shared_data, split=split).entries}[name]
    read = turns_of(entry.pairs())
    assert [turn.position for turn in read] == list(range(turns))
    assert len(entry.probes) == 20
    assert sum(bool(probe.evidence) for probe in entry.probes) == with_evidence
    assert sum(len(probe.nuggets) for probe in entry.probes) == nuggets
    assert all(turn.date.startswith("202") and "->->" not in turn.text.splitlines()[-1] for turn in read)


@pytest.mark.parametrize(
    "chat",
    [
        batches(),
        numbered_batches(),
        plans(),
        batches()[0] + batches()[1],
        repr(plans()),
        json.dumps(batches()),
    ],
    ids=["batches", "numbered", "plans", "flat", "literal", "json"],
)
def test_every_shape_gives_the_same_dated_pairs(chat):
    assert [(p.user.id, p.user.text, p.assistant.text, p.date) for p in read_pairs(chat, "here")] == [
        (0, "tea 0", "tea 1", "2024-03-15"),
        (2, "tea 2", "tea 3", "2024-03-15"),
        (4, "tea 4", "tea 5", "2024-04-02"),
    ]


def test_plans_in_one_object_are_read_in_numeric_order():
    chat = [{"plan-10": [user("last")], "plan-2": [user("first")]}]
    assert [pair.user.text for pair in read_pairs(chat, "here")] == ["first", "last"]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("Hi ->-> 1,2", "Hi"),
        ("Hi ->-> 2,N/A \n\n", "Hi"),
        ("Hi\n->-> and some prose", "Hi"),
        ("a ->-> b\nstays", "a ->-> b\nstays"),
        ("a -> b", "a -> b"),
        ("half \ud83d, whole \ud83d\ude00", "half \ufffd, whole 😀"),
        (None, ""),
    ],
)
def test_only_a_closing_marker_is_removed(content, text):
    assert read_pairs([user(content)], "here")[0].user.text == text


def test_dates_are_carried_forward_and_never_guessed():
    chat = [
        user(),
        {"time_anchor": "July-4-2024", "turns": [[user(time_anchor=None), user(time_anchor=" ")]]},
        user(time_anchor="01/02/2024"),
        user(time_anchor="February-30-2024"),
    ]
    dates = [pair.date for pair in read_pairs(chat, "here")]
    assert dates == [None, "2024-07-04", "2024-07-04", "01/02/2024", "February-30-2024"]


def test_ids_may_restart_or_be_absent():
    turns = turns_of(read_pairs([user(id=0), None, user(id="1"), user(id=0.0), user()], "here"))
    assert [(turn.position, turn.id) for turn in turns] == [(0, 0), (1, 1), (2, 0), (3, None)]


@quick
@given(st.lists(st.sampled_from(["user", "assistant", "system", " User"]), min_size=1))
def test_every_turn_is_kept_once_in_order_whatever_the_roles(roles):
    pairs = read_pairs([{"role": role, "content": str(n)} for n, role in enumerate(roles)], "here")
    assert [(t.text, t.role) for t in turns_of(pairs)] == [
        (str(n), r.strip().lower()) for n, r in enumerate(roles)
    ]
    assert all((p.user.role, p.assistant.role) == ("user", "assistant") for p in pairs if p.assistant)


@pytest.mark.parametrize("form", [dict, repr, json.dumps])
def test_probes_come_in_alphabetical_order_of_ability(form):
    assert read_probes(form(QUESTIONS), "here") == (
        Probe("abstention-0", "abstention", "My age?", ("not said",), frozenset()),
        Probe("abstention-1", "abstention", "My name?", ("not said",), frozenset()),
        Probe("temporal_reasoning-0", "temporal_reasoning", "When?", ("in March",), frozenset({0})),
    )


def test_a_probe_as_a_person_types_it():
    (probe,) = read_probes(
        {"Event Ordering": {"question": " Order? ", "rubric": "one"}, "other": None}, "here"
    )
    assert probe == Probe("event_ordering-0", "event_ordering", "Order?", ("one",), frozenset())


@pytest.mark.parametrize(
    ("cited", "evidence"),
    [
        ([4, 4, 6], {4, 6}),
        ([[1, 2], [3]], {1, 2, 3}),
        ({"first": [1], "second": [[2], 3]}, {1, 2, 3}),
        ([7, "--", None, True], {7}),
        (["8", 9.0, "10, 11"], {8, 9, 10, 11}),
        ([], set()),
        (None, set()),
    ],
)
def test_evidence_is_every_integer_cited(cited, evidence):
    (probe,) = read_probes({"a": [{"question": "?", "rubric": ["x"], "source_chat_ids": cited}]}, "here")
    assert probe.evidence == evidence


KEYS = ["role", "content", "id", "turns", "plan-1", "time_anchor", "question", "rubric", "source_chat_ids"]
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just("user"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=12,
)


@quick
@given(anything, st.sampled_from([read_pairs, read_probes]))
def test_any_value_is_read_or_refused_with_its_place(value, read):
    try:
        outcome = read(value, "here")
    except InputError as error:
        outcome = str(error).startswith("here: ")
    assert outcome


def test_a_split_is_downloaded_once_and_not_taken_for_a_folder(tmp_path, hub):
    rows = [conversation(name, user_profile="never read") for name in "123"]
    write_parquet(hub.root / BEAM / "500K-00000-of-00001.parquet", rows)
    assert len(opened(tmp_path / "data", split="500k", base_url=hub.url, limit=1).entries) == 1
    entries = opened(tmp_path / "data", split="500K", base_url=hub.url).entries
    assert [(entry.id, topic(entry), len(entry.probes)) for entry in entries] == [
        (name, f"topic-{name}", 3) for name in "123"
    ]
    assert hub.asked == ["500K-00000-of-00001.parquet"]


def test_10m_spans_two_files_and_fetches_only_those_it_needs(tmp_path, hub):
    files = ["10M-00000-of-00002.parquet", "10M-00001-of-00002.parquet"]
    for file, names in zip(files, ["12", "34"], strict=True):
        write_parquet(hub.root / BEAM_10M / file, [conversation(name, plans) for name in names])
    opened(tmp_path, split="10M", base_url=hub.url, limit=2)
    assert hub.asked == files[:1]
    entries = opened(tmp_path, split="10M", base_url=hub.url).entries
    assert hub.asked == files
    assert [entry.pairs() for entry in entries] == [read_pairs(batches(f"topic-{n}"), "") for n in "1234"]


def test_a_failed_download_says_where_to_put_each_file(tmp_path, hub):
    with pytest.raises(InputError, match=r"(?s)404.*Save .*10M-00000.* and .*10M-00001"):
        opened(tmp_path, split="10M", base_url=hub.url)
    assert not list(tmp_path.rglob("*.parquet*"))


def test_a_damaged_download_is_named(tmp_path, hub):
    path = write_parquet(hub.root / BEAM / "1M-00000-of-00001.parquet", [conversation()])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"1M-00000-of-00001\.parquet cannot be read as Parquet.*Delete it"):
        opened(tmp_path, split="1M", base_url=hub.url)


def test_a_parquet_file_of_something_else_is_refused(tmp_path):
    path = write_parquet(tmp_path / "other.parquet", [{"conversation_id": "1"}])
    with pytest.raises(InputError, match="has no column chat or probing_questions"):
        opened(tmp_path, local_path=path)


@pytest.mark.parametrize("row_group_size", [1, 2, 5, None], ids=["1", "2", "5", "json"])
def test_chats_can_be_read_in_any_order(tmp_path, row_group_size):
    rows = [conversation(str(number)) for number in range(5)]
    if row_group_size:
        path = write_parquet(tmp_path / "mine.parquet", rows, row_group_size=row_group_size)
        entries = opened(tmp_path, local_path=path).entries
    else:
        entries = local(tmp_path, rows).entries
    order = [3, 3, 4, 0, 2, 4, 1]
    assert [topic(entries[row]) for row in order] == [f"topic-{row}" for row in order]


def test_walking_forwards_reads_each_chat_once_however_many_groups_ask():
    read = []

    def read_from(start):
        for row in range(start, 9):
            read.append(row)
            yield row

    cursor = Cursor(read_from)
    assert [cursor.chat(row) for row in (2, 2, 3, 3, 3, 6)] == [2, 2, 3, 3, 3, 6]
    assert read == [2, 3, 4, 5, 6]


def long_conversations(count):
    noise = random.Random(0)
    chats = ([[user(noise.randbytes(25_000).hex()) for _ in range(10)]] for _ in range(count))
    return [conversation(str(number), chat=chat) for number, chat in enumerate(chats)]


def test_one_big_row_group_is_not_loaded_whole(tmp_path):
    path = write_parquet(tmp_path / "big.parquet", long_conversations(60), write_batch_size=10)
    before, held = pyarrow.total_allocated_bytes(), []
    for entry in opened(tmp_path, local_path=path).entries:
        assert len(entry.pairs()) == 10
        held.append(pyarrow.total_allocated_bytes() - before)
    assert max(held) < path.stat().st_size / 3


def test_a_big_json_list_is_not_loaded_whole(tmp_path):
    path = tmp_path / "big.json"
    path.write_text(json.dumps(long_conversations(60)))
    tracemalloc.start()
    try:
        pairs = sum(len(entry.pairs()) for entry in opened(tmp_path, local_path=path).entries)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert pairs == 600
    assert peak < path.stat().st_size / 3


def test_a_splits_folder_is_used_as_it_is_in_numeric_order(tmp_path, hub):
    root = tmp_path / "beam/100K"
    for name in ["10", "extra", "2", "1"]:
        write_folder(root, name)
    (root / "notes").mkdir()
    (root / ".DS_Store").touch()
    (root / "1/chat_trunecated.json").write_text("[]")
    entries = opened(tmp_path, base_url=hub.url).entries
    assert [topic(entry) for entry in entries] == ["topic-1", "topic-2", "topic-10", "topic-extra"]
    assert hub.asked == []
    assert opened(tmp_path / "elsewhere", local_path=root).entries == entries
    assert [entry.id for entry in opened(tmp_path, local_path=root / "10").entries] == ["10"]


def test_a_chat_is_read_only_when_asked_for(tmp_path):
    write_folder(tmp_path / "beam/100K", "1")
    (tmp_path / "beam/100K/1/chat.json").write_text("[\n{")
    (entry,) = opened(tmp_path).entries
    with pytest.raises(InputError, match=r"chat\.json is not valid JSON .*line 2"):
        entry.pairs()


def test_incomplete_folders_are_refused(tmp_path):
    (tmp_path / "beam/100K").mkdir(parents=True)
    with pytest.raises(InputError, match=r"holds no conversation.*remove it to download"):
        opened(tmp_path)
    (tmp_path / "beam/100K/1").mkdir()
    with pytest.raises(InputError, match=r"1 has no chat\.json"):
        opened(tmp_path)


def test_limits_keep_the_first_conversations_and_probes(tmp_path):
    entries = local(
        tmp_path, [conversation(name) for name in (7, "b", "a")], limit=2, limit_stimuli=1
    ).entries
    assert [(entry.id, [probe.id for probe in entry.probes]) for entry in entries] == [
        ("7", ["abstention-0"]),
        ("b", ["abstention-0"]),
    ]


@pytest.mark.parametrize("changes", [{"split": "2M"}, {"limit": 0}, {"limit_stimuli": -1}, {"limits": 1}])
def test_bad_settings_are_refused(tmp_path, changes):
    with pytest.raises(ValidationError, match=next(iter(changes))):
        opened(tmp_path, **changes)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", ["[{0},{1}]", "\r\n[\r\n{0} ,\r\n{1},\r\n]\r\n", "{0}\n{1}\n"])
def test_json_as_editors_save_it_wherever_its_chunks_end(tmp_path, monkeypatch, encoding, layout):
    monkeypatch.setattr(json_file, "_CHUNK", 3)
    items = [json.dumps(conversation(name), ensure_ascii=False) for name in ("é", "茶")]
    entries = local(tmp_path, layout.format(*items).encode(encoding)).entries
    assert [topic(entry) for entry in entries] == ["topic-é", "topic-茶"]


@pytest.mark.parametrize("layout", ["[{0},{1},{2}]", "{0}\n{1}\n{2}"])
def test_json_as_python_writes_it(tmp_path, layout):
    items = [
        conversation("1", chat=[user("half \ud83d\u0007")]),
        conversation("2", user_profile=float("nan")),
        conversation(3.0),
    ]
    entries = local(tmp_path, layout.format(*map(json.dumps, items)).encode()).entries
    assert [entry.id for entry in entries] == ["1", "2", "3"]
    assert entries[0].pairs()[0].user.text == "half \ufffd\u0007"


@quick
@given(st.text("a\\ud8\ud83d\ude00😀"), st.integers(1, 20))
def test_escapes_are_read_as_json_reads_them_wherever_a_chunk_ends(tmp_path_factory, text, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_file, "_CHUNK", chunk)
        (entry,) = local(tmp_path_factory.getbasetemp(), [conversation(chat=[user(text)])]).entries
        assert entry.pairs() == read_pairs([user(text)], "here")


ONE = json.dumps(conversation()).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no conversation"),
        ([], "holds no conversation"),
        (b"[\n" + ONE + b",\n\n{oops}]", "not valid JSON .*line 4"),
        (b"[" + ONE, "not valid JSON"),
        (b"[" + ONE + b",", "not valid JSON"),
        (b"[" + ONE + b"] more", "Extra data"),
        (b'["caf\xe9"]', "Save it as UTF-8"),
        (b"[" * 3000, "nested too deeply"),
        (["text"], "item 1 is 'text'"),
        ({"conversations": []}, "has no conversation_id or chat or probing_questions"),
        ([conversation("1"), conversation(1)], "item 2 repeats the conversation_id '1'"),
        ([conversation(None)], "has the conversation_id None"),
        ([conversation(probing_questions="{'a': [")], "neither JSON nor a Python literal"),
        ([conversation(probing_questions="print(1)")], "neither JSON nor a Python literal"),
        ([conversation(probing_questions=[])], "gives each ability a list"),
        ([conversation(probing_questions={"a": []})], "has no probes"),
        ([conversation(probing_questions={"a": ["Why?"]})], r"probe a-0 is 'Why\?'"),
        ([conversation(probing_questions={"a": [{"rubric": ["x"]}]})], "a-0 has no question"),
        ([conversation(probing_questions={"a": [{"question": "?", "rubric": [" "]}]})], "Set its `rubric`"),
        ([conversation(chat=None)], "chat has no turns"),
        ([conversation(chat=[{"text": "hi"}])], "not a turn, a batch or a plan"),
        ([conversation(chat=[user(), user(role="robot")])], "turn 1 .* has the role 'robot'"),
        ([conversation(chat=[{"role": "user", "text": "hi"}])], "Set its `content`"),
        ([conversation(chat=[user(id="a7")])], "has the id 'a7'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_file_and_fault(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"mine\.json.*{message}"):
        [entry.pairs() for entry in local(tmp_path, content).entries]


def test_a_missing_local_path_is_named(tmp_path):
    with pytest.raises(InputError, match=r"beam\.local_path=.*gone\.json: there is no such file"):
        opened(tmp_path, local_path=tmp_path / "gone.json")
