"""The sample exports in the shared data folder, against their expected results."""

import hashlib
import json
from dataclasses import astuple
from pathlib import Path

import pytest

from receipts_exp.conversation.chat_file import redacted_messages
from receipts_exp.conversation.chats import read_chat
from receipts_exp.conversation.redaction import redact
from receipts_exp.errors import InputError


def cases(path):
    return json.loads(path.read_text(encoding="utf-8")).items()


@pytest.mark.parametrize("folder", ["chats", "chats/more", "chats/labels"])
def test_each_export_gives_its_expected_messages(shared_data, subtests, folder):
    for name, expected in cases(shared_data / folder / "expected.json"):
        with subtests.test(name):
            messages = read_chat(shared_data / folder / name).messages
            assert [{"sender": m.sender, "date": str(m.date), "text": m.text} for m in messages] == expected
            assert [m.ordinal for m in messages] == list(range(len(expected)))


def test_each_text_is_redacted_as_expected(shared_data):
    expected = dict(cases(shared_data / "chats/more/redaction.json"))
    assert {text: redact(text) for text in expected} == expected


def digest(folder, name, **options):
    """Of the redacted Messages, from which a fingerprint takes all that it has of a chat."""
    messages = redacted_messages(read_chat(folder / name, **options))
    return hashlib.sha256(repr([astuple(message) for message in messages]).encode()).hexdigest()[:16]


def test_what_release_1_0_read_rightly_has_the_same_redacted_messages(shared_data):
    """The digests were made by release 1.0. A change to one makes that chat's runs pay again."""
    released = dict(cases(Path(__file__).with_name("read_by_1.0.json")))
    assert released.keys() == dict(cases(shared_data / "chats/expected.json")).keys()
    assert {name: digest(shared_data / "chats", name) for name in released} == released


def test_the_earlier_reading_gives_what_it_gave(shared_data):
    """The digests were made by the code whose `READING` was 2."""
    earlier = dict(cases(Path(__file__).with_name("reading_2.json")))
    assert {name: digest(shared_data / "chats", name, reading=2) for name in earlier} == earlier


def test_each_refusal_names_its_cause(shared_data, subtests):
    for name, words in cases(shared_data / "chats/refused/refused.json"):
        with subtests.test(name):
            path = shared_data / "chats/refused" / name
            with pytest.raises(InputError) as refusal:
                read_chat(path)
            message = str(refusal.value).replace(str(path), "").lower()
            assert any(word.lower() in message for word in words)
