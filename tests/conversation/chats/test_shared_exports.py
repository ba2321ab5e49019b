"""The sample exports in the shared data folder, against their expected results."""

import json

import pytest

from receipts_exp.conversation.chats import read_chat
from receipts_exp.errors import InputError


def cases(path):
    return json.loads(path.read_text(encoding="utf-8")).items()


def test_each_export_gives_its_expected_messages(shared_data, subtests):
    for name, expected in cases(shared_data / "chats/expected.json"):
        with subtests.test(name):
            messages = read_chat(shared_data / "chats" / name).messages
            assert [{"sender": m.sender, "date": str(m.date), "text": m.text} for m in messages] == expected
            assert [m.ordinal for m in messages] == list(range(len(expected)))


def test_each_refusal_names_its_cause(shared_data, subtests):
    for name, words in cases(shared_data / "chats/refused/refused.json"):
        with subtests.test(name):
            path = shared_data / "chats/refused" / name
            with pytest.raises(InputError) as refusal:
                read_chat(path)
            message = str(refusal.value).replace(str(path), "").lower()
            assert any(word.lower() in message for word in words)
