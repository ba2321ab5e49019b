"""Telegram, Messenger, Instagram and Discord. The samples are model-written."""

import json

import pytest

from receipts_exp.conversation.chats import read_chat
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


def test_instagrams_mark_of_an_edit_is_removed(read):
    chat = read(meta({"content": "(edited) is a word"}, {"content": "at six (edited)"}))
    assert texts(chat) == ["at six", "(edited) is a word"]


@pytest.mark.parametrize(
    "path", ["stickers/sticker (1).webp", "(File not included. Change data exporting settings, to download.)"]
)
@pytest.mark.parametrize("indent", [None, 1])
def test_telegrams_invalid_json_is_mended_and_no_text_is_touched(read, path, indent):
    typed = 'C:\\x0C and "document_id": bare'
    pieces = [{"text": "BELL", "document_id": "PATH"}, {"document_id": "PATH", "text": typed}]
    export = json.dumps({"messages": [telegram("A", pieces)]}, indent=indent)
    assert texts(read(export.replace('"PATH"', path).replace("BELL", "a\\x07\\\\\\x1F"))) == [
        f"a\a\\\x1f{typed}"
    ]


def test_the_stray_bytes_after_telegrams_line_separator_are_dropped(read):
    export = json.dumps({"messages": [telegram("A", "déjà🍐BREAKété")]}, ensure_ascii=False).encode()
    assert texts(read(export.replace(b"BREAK", b"\\u2028\x80\xa8"))) == ["déjà🍐\u2028été"]


def test_a_rich_message_gives_a_line_for_each_block(read):
    def plain(text):
        return {"type": "plain", "text": text}

    link = {"type": "text_link", "href": "https://example.org", "text": plain("here")}
    blocks = [
        {"type": "heading", "text": {"type": "bold", "text": plain("Plan")}},
        {"type": "paragraph", "text": {"type": "concat", "text": [plain("Meet "), link, {"type": "empty"}]}},
        {"type": "divider"},
        {
            "type": "list",
            "items": [{"content": "text", "text": plain("one")}, {"blocks": [{"text": plain("two")}]}],
        },
        {"type": "table", "title": plain("Costs"), "rows": [{"cells": [{"text": plain("tea")}]}]},
        {"type": "photo", "caption": {"text": plain("us"), "credit": {"type": "empty"}}},
    ]
    messages = [telegram("A", "", rich_message={"blocks": each}) for each in (blocks, [{"type": "photo"}])]
    chat = read({"messages": messages})
    assert texts(chat) == ["Plan\nMeet here\none\ntwo\nCosts\ntea\nus"]
    assert chat.left_out == {"media without a caption": 1}


def discord(*records):
    usual = {"type": "Default", "timestamp": "2023-03-14T23:30:00-05:00", "author": {"name": "ada"}}
    return {"guild": {}, "channel": {}, "messages": [usual | record for record in records]}


def test_discord_keeps_only_what_people_wrote(read):
    kinds = ["Default", "Call", "Reply", "ChannelPinnedMessage", "RecipientAdd", "46"]
    chat = read(
        discord(*({"type": kind, "content": kind} for kind in kinds), {"content": "", "stickers": [1]})
    )
    assert (texts(chat), str(chat.messages[0].date)) == (["Default", "Reply"], "2023-03-14")
    assert chat.left_out == {"notices": 3, "calls": 1, "media without a caption": 1}


def test_discords_forwards_are_read_and_counted(read):
    empty = {"content": "", "attachments": []}
    forwards = [empty | {"content": "hi"}, empty | {"attachments": [1]}]
    chat = read(discord(*(empty | {"forwardedMessage": each} for each in forwards)))
    assert (texts(chat), chat.left_out) == (["hi"], {"media without a caption": 1})
    assert "forwarded them: 1." in chat.notes[-1]


def test_an_encrypted_download_is_not_mended_where_one_text_only_looks_garbled(read):
    said = ["ARRIVÉ\xa0!", "déjà", "à table"]
    records = [{"senderName": "Jo", "text": text, "timestamp": 1739617800000} for text in said]
    assert texts(read({"participants": ["Jo"], "messages": records})) == said


def test_a_garbled_encrypted_download_is_mended_beside_sound_characters(read):
    record = {"senderName": "ZoÃ«", "text": "crÃ¨me\xa0☕", "timestamp": 1739617800000}
    [message] = read({"participants": [], "messages": [record]}).messages
    assert (message.sender, message.text) == ("Zoë", "crème\xa0☕")


def test_discords_types_match_in_any_spelling(read):
    assert texts(read(discord({"type": " default", "content": "hi"}))) == ["hi"]


def test_discords_parts_are_joined_in_order(tmp_path):
    for number in (1, 2, 10):
        name = "Ada [7]" + f" [part {number}]" * (number > 1)
        (tmp_path / f"{name}.json").write_text(json.dumps(discord({"content": str(number)})))
    assert texts(read_chat(tmp_path)) == ["1", "2", "10"]


def test_discords_csv_loses_its_calls_and_pins_too(read):
    contents = ["hi", "Started a call that lasted 49 minutes.", "Pinned a message.", "I pinned a message."]
    rows = "".join(f"7,ada,2023-03-14T11:00:00+00:00,{text},,\n" for text in contents)
    assert texts(read("AuthorID,Author,Date,Content,Attachments,Reactions\n" + rows)) == contents[::3]
