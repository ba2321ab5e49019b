"""Telegram, Messenger and Instagram. The samples are model-written."""

import json

import pytest

from receipts_exp.errors import InputError


def telegram(sender, text, account="user1", **more):
    record = {"type": "message", "date": "2023-03-14T23:30:00", "from": sender, "from_id": account}
    return record | {"text": text} | more


def account(*chats):
    return {"chats": {"list": [{"name": name, "messages": messages} for name, messages in chats]}}


def meta(*records):
    stamped = [{"sender_name": "Ada Li", "timestamp_ms": 1678791600000} | record for record in records]
    return {"participants": [], "title": "Ada Li", "messages": stamped}


def texts(chat):
    return [message.text for message in chat.messages]


def test_telegram_accounts_that_share_a_name_stay_apart(read):
    messages = [telegram("Alex", "a"), telegram("Alex", "b", "user2"), telegram("Alex", "c")]
    assert read({"messages": messages}).senders == {"Alex": 2, "Alex (2)": 1}


def test_telegram_counts_what_it_leaves_out(read):
    call = {"type": "service", "action": "phone_call", "date": "2023-03-14T10:00:00", "text": ""}
    messages = [call, telegram("A", "", photo="p.jpg"), telegram("A", "", poll={}), telegram("A", "hi")]
    assert read({"messages": messages}).left_out == {"calls": 1, "media without a caption": 1, "polls": 1}


def test_a_chat_of_only_notices_needs_no_choice(read):
    joined = {"type": "service", "action": "joined_telegram", "text": ""}
    assert texts(read(account(("Cy", [joined]), ("Bo", [telegram("Bo", "hi")])))) == ["hi"]


@pytest.mark.parametrize(("typed", "text"), [("bo", "a"), ("Bo (2)", "b"), ("choir", "c")])
def test_a_chat_is_chosen_by_name(read, typed, text):
    chats = [(name, [telegram("A", t)]) for name, t in [("Bo", "a"), ("Bo", "b"), ("The Choir 🎶", "c")]]
    assert texts(read(account(*chats), chat=typed)) == [text]


@pytest.mark.parametrize("typed", [None, "Di"])
def test_without_a_good_choice_the_chats_are_listed(read, typed):
    with pytest.raises(InputError, match=r"conversation\.chat .*--chat.* Bo, Cy"):
        read(account(("Bo", [telegram("Bo", "a")]), ("Cy", [telegram("Cy", "b")])), chat=typed)


def test_half_an_emoji_and_nan_do_not_spoil_a_file(read):
    assert texts(read({"messages": [telegram("A", "cut \ud83d", width=float("nan"))]})) == ["cut \ufffd"]


@pytest.mark.parametrize("start", ["", '{"messages": ', '{"chats": {"list": ', '{"a": 1}\n{"a": '])
def test_absurd_nesting_is_refused(read, start):
    with pytest.raises(InputError, match="nested too deeply"):
        read(start + "[" * 200_000)


def test_a_cut_file_is_refused(read):
    with pytest.raises(InputError, match="damaged or incomplete"):
        read(json.dumps(meta({"content": "hi"}), indent=1)[:-20])


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"content": "Ada liked a message"}, "likes and reactions"),
        ({"content": "Reacted \xf0\x9f\x98\x82 to your message "}, "likes and reactions"),
        ({"content": "Curtiu uma mensagem"}, "likes and reactions"),
        ({"content": "Ada hat einen Anhang gesendet.", "share": {"link": "x"}}, "media without a caption"),
        ({"content": "Ada named the group Plot 9."}, "notices"),
        ({"content": "You are now connected on Messenger"}, "notices"),
        ({"content": "Anruf beendet", "call_duration": 0}, "calls"),
        ({"is_unsent": True}, "deleted Messages"),
    ],
)
def test_metas_own_words_are_left_out_and_counted(read, record, reason):
    chat = read(meta(record, {"content": "hi"}))
    assert (texts(chat), chat.left_out) == (["hi"], {reason: 1})


@pytest.mark.parametrize(
    "text", ["I never liked a message", "Reacted badly to your message", "Mum left the group.", "déjà vu"]
)
def test_a_persons_words_stay_though_they_look_like_metas(read, text):
    assert texts(read(meta({"content": text}))) == [text]


def test_messages_of_one_instant_are_newest_first_too(read):
    assert texts(read(meta({"content": "second"}, {"content": "first"}))) == ["first", "second"]
