"""From an export to a redacted Conversation of two."""

from pathlib import Path

import pytest
import yaml

from receipts_exp.conversation.chat_file import redacted_messages
from receipts_exp.conversation.chats import read_chat
from receipts_exp.conversation.chats.chat import READING
from receipts_exp.errors import InputError
from receipts_exp.settings import build

DEFAULTS = yaml.safe_load((Path(__file__).parents[2] / "conf/conversation/file.yaml").read_text("utf-8"))
PAIR = ["Zoë: Write to zoe@example.org", "Bo: <Media omitted>", "Bo: Or ring 07700 900412"]
GROUP = [*PAIR, "+44 7700 900412: Hello all", "+1 (202) 555-0147: Hello you"]


def source(**settings):
    return build(DEFAULTS | settings, "conversation")


@pytest.fixture
def export(tmp_path):
    def export(lines):
        path = tmp_path / "WhatsApp Chat with Zoë (1).txt"
        path.write_text("".join(f"14/03/2023, 20:05 - {line}\n" for line in lines), encoding="utf-8")
        return path

    return export


def test_a_chat_of_two_needs_only_its_path(export, tmp_path):
    conversation, giver, recipient = source(path=export(PAIR)).load(tmp_path)
    assert (giver, recipient, conversation.letters) == ("Zoë", "Bo", False)
    assert [message.text for message in conversation.messages] == ["Write to [email]", "Or ring [phone]"]
    assert conversation.notes[-2:] == (
        "Left out: media without a caption (1).",
        "Redacted: email addresses (1), phone numbers (1).",
    )


@pytest.mark.parametrize("settings", [{"giver": "bo"}, {"recipient": "Zoe\u0308"}])
def test_one_role_settles_the_other(export, tmp_path, settings):
    assert source(path=export(PAIR), **settings).load(tmp_path)[1:] == ("Bo", "Zoë")


@pytest.mark.parametrize("typed", ["+44 7700 900412", "+447700-900412", 447700900412, "07700 900412"])
def test_a_group_keeps_two_senders_however_their_numbers_are_typed(export, tmp_path, typed):
    conversation, *roles = source(path=export(GROUP), giver=typed, recipient="2025550147").load(tmp_path)
    assert roles == ["Person 1", "Person 2"]
    assert [(m.ordinal, m.sender) for m in conversation.messages] == [(0, "Person 1"), (1, "Person 2")]
    assert "Messages of other Senders (2)" in conversation.notes[-2]


@pytest.mark.parametrize(
    ("lines", "settings", "words"),
    [
        (GROUP, {}, r"conversation\.giver and conversation\.recipient .*Zoë, Bo, \+44 7700 900412"),
        (GROUP, {"giver": "Bo"}, "group chat"),
        (PAIR, {"giver": "Cy"}, "giver=Cy is not a Sender. Choose from: Zoë, Bo"),
        (PAIR, {"giver": "Bo", "recipient": "BO"}, "two different"),
        (PAIR[:2], {}, "Only Zoë writes"),
        (PAIR, {"date_order": "ddmm"}, r"conversation\.date_order=ddmm: must be dmy"),
        (PAIR, {"encoding": "klingon"}, r"conversation\.encoding=klingon: must be a text encoding"),
        (PAIR, {"names": "Cy=C"}, r"Cy in conversation\.names is not a Sender. Choose from: Zoë, Bo"),
        (PAIR, {"names": "Zoë=Z, Bo=B"}, "semicolon between Senders"),
        (PAIR, {"names": "Bo="}, "must be like"),
        (PAIR, {"names": "Bo=B; bo=C"}, "each Sender once"),
        (PAIR, {"names": "Bo=Zoë"}, "Only Zoë writes"),
        (PAIR, {"path": None}, r"conversation\.path is not set"),
    ],
)
def test_refusals_name_the_cure(export, tmp_path, lines, settings, words):
    with pytest.raises(InputError, match=words):
        source(**{"path": export(lines)} | settings).load(tmp_path)


def test_a_path_may_start_at_home(export, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert source(path=f"~/{export(PAIR).name}").load(tmp_path)[1] == "Zoë"


def test_the_title_is_the_redacted_file_name():
    assert source(path="gone/Chat with +44 7700 900412.zip").title == "Chat with [phone].zip"


def test_all_senders_can_be_redacted_at_once(export):
    messages = redacted_messages(read_chat(export(GROUP)))
    assert [message.sender for message in messages] == ["Zoë", "Bo", "Person 1", "Person 2"]
    assert messages[1].text == "Or ring [phone]"


@pytest.mark.parametrize("name", ["Ben", "007", "12345678", "null", "Smith, Jo", "<b>林</b>"])
@pytest.mark.parametrize("typed", ["07700 900412", "Person 1"])
def test_a_sender_gets_the_name_that_poems_show(export, tmp_path, typed, name):
    path = export(["Me: hello", "+44 7700 900412: hi"])
    for giver in (name, "+447700900412"):
        conversation, *roles = source(path=path, names=f"me=Ada; {typed}={name}", giver=giver).load(tmp_path)
        assert roles == [name, "Ada"]
        assert [message.sender for message in conversation.messages] == ["Ada", name]
        assert not any("conversation.names" in note for note in conversation.notes)


def test_a_sender_with_no_real_name_is_pointed_out(export, tmp_path):
    conversation, *_ = source(path=export(["Me: hello", "+44 7700 900412: hi"])).load(tmp_path)
    assert any("conversation.names='Me=NAME; Person 1=NAME'" in note for note in conversation.notes)


def test_senders_who_get_one_name_are_one(export, tmp_path):
    path = export(["Me: a", "+44 7700 900412: b", "bo@example.org: c"])
    conversation, *_ = source(path=path, names="+447700900412=Bo; bo@example.org=Bo").load(tmp_path)
    assert [message.sender for message in conversation.messages] == ["Me", "Bo", "Bo"]


def test_a_chat_says_which_rules_read_it(export, tmp_path):
    assert source(path=export(PAIR)).load(tmp_path)[0].reading == READING
