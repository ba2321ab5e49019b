"""LINE's text, and signal-export's Markdown and JSON. The samples are model-written."""

import json

import pytest

from receipts_exp.conversation.chats import read_chat
from receipts_exp.errors import InputError

LINE = "Chat history with Mei Lin\nSaved on: 3/20/2024, 08:00\n\nThu, 3/14/2024\n8:15 AM\tMei Lin\thello\n"
SIGNAL = "[2024-03-14 11:00:00] Me: hello  \n[2024-03-14 11:01:00] Yev: "


def texts(chat):
    return [message.text for message in chat.messages]


@pytest.mark.parametrize(
    ("first", "second", "time"),
    [
        ("Thu, 14/03/2024", "Sat, 16/03/2024", "20:15"),
        ("Thu, Mar 14, 2024", "Sat, Mar 16, 2024", "8:15\u202fPM"),
        ("quinta-feira, 14/03/2024", "sábado, 16/03/2024", "20.15"),
        ("2024/3/14(木)", "2024/3/16(土)", "午後8:15"),
        ("2024/03/14（週四）", "2024/03/16（週六）", "下午08:15"),
        ("2024. 3. 14. 목요일", "2024. 3. 16. 토요일", "오후 8:15"),
        ("พฤ. 14/03/2567 BE", "ส. 16/03/2567 BE", "20:15"),
        ("พฤ. 14/3/2567", "ส. 16/3/2567", "ก่อนเที่ยง 8:15"),
    ],
)
def test_lines_days_and_times_are_known_by_their_shape(read, first, second, time):
    chat = read(f"[LINE] x\n\n{first}\n{time}\tMei\ta\n\n{second}\n{time}\tBo\tb\n")
    assert [(str(m.date), m.sender, m.text) for m in chat.messages] == [
        ("2024-03-14", "Mei", "a"),
        ("2024-03-16", "Bo", "b"),
    ]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ('"one\n\n""two"""', 'one\n\n"two"'),
        ('"say "hi"\nto her"', 'say "hi"\nto her'),
        ('"plan\n\nFri, 3/15/2024"', "plan\n\nFri, 3/15/2024"),
        ('"quoted"', None),
        ('"never closed', None),
        ("one\n10:30 dentist\n\n3/15/2024", None),
        ("[sigh] fine", None),
        ("☎️ me later", None),
        ("Mum unsent a message", None),
        ("a\tb", None),
        ("No answer", None),
        ("Missed call from Mum, brb", None),
        ("Call time 7:30 ok?", None),
        ("see you 7:30", None),
        ("不在着信あったよ", None),
        ("[sigh]", None),
        ("[OK]", None),
        ("[笑]", None),
        ("[重要] 明日は休み", None),
        ("(sorry)", None),
        ("(emoji) thanks", None),
    ],
)
def test_line_keeps_a_persons_words(read, written, words):
    chat = read(f"{LINE}8:16 AM\tBo\t{written}\n8:17 AM\tBo\tbye\n")
    assert texts(chat) == ["hello", words or written, "bye"]
    assert len({message.date for message in chat.messages}) == 1


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("Bo\t[スタンプ]", "media without a caption"),
        ("Bo\t[Location] 1 High Street", "media without a caption"),
        ("Bo\t☎ Call time 1:23", "calls"),
        ("Bo\tCall time 1:02:03", "calls"),
        ("Bo\tMissed call", "calls"),
        ("Bo\t☎通話時間7:54", "calls"),
        ("Bo\t您已取消通話", "calls"),
        ("Bo\t[Poll] Sea or hills", "polls"),
        ("Bo\t[Mensaje de voz]", "media without a caption"),
        ("Bo\t[ที่อยู่ติดต่อ]", "media without a caption"),
        ("Bo\t[LINEギフト]", "media without a caption"),
        ("Bo\t(moon wink)(heart)", "media without a caption"),
        ("Bo\tMessage unsent.", "deleted Messages"),
        ("Bo unsent a message.", "deleted Messages"),
        ("\tCy joined the group.", "notices"),
    ],
)
def test_lines_own_words_are_left_out_and_counted(read, entry, reason):
    chat = read(f"{LINE}8:16 AM\t{entry}\n")
    assert (texts(chat), chat.left_out) == (["hello"], {reason: 1})


def test_no_answer_is_a_call_only_among_unmarked_calls(read):
    export = LINE + "8:16 AM\tBo\tNo answer\n8:17 AM\tBo\t{}Call time 0:12\n"
    assert texts(read(export.format(""))) == ["hello"]
    assert texts(read(export.format("☎ "))) == ["hello", "No answer"]


def test_signal_is_known_after_a_very_long_first_message(read):
    record = {"date": "2024-03-14T11:00:00", "sender": "Yev", "body": "é" * 60_000, "quote": ""}
    chat = read("\n".join(map(json.dumps, [record, record | {"body": "Outgoing call"}])))
    assert (chat.format, chat.left_out) == ("Signal", {"calls": 1})


def test_signal_is_known_as_a_list_with_its_keys_in_any_order(read):
    record = {"quote": "", "body": "hi", "sender": "Yev", "date": "2024-03-14T11:00:00"}
    assert texts(read([record, record | {"body": "Outgoing call"}])) == ["hi"]


def test_line_asks_for_an_order_that_its_days_leave_open(read):
    export = LINE.replace("3/14", "3/7")
    with pytest.raises(InputError, match="ambiguous"):
        read(export)
    assert str(read(export, date_order="mdy").messages[0].date) == "2024-03-07"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("\n\n> hello\n> again\n\nhi  ", "hi"),
        ("\n>\n> hello\n>\nhi  ", "hi"),
        ("look  \n(- Me: 😮, Yev: 👍 -)![a b.jpg](./media/a%20b.jpg)  [c [1].pdf](./media/c.pdf)  ", "look"),
        ("look  (media not exported)  ", "look"),
        ("[sigh] look  ![a.jpg](./media/a.jpg)  ", "[sigh] look"),
        ("> typed\nby me  ", "> typed\nby me"),
        ("[here](https://example.org)  ", "[here](https://example.org)"),
        ("  \n(( 🐈 ))", None),
        ("  [🐈](../exported_stickers/1/2.webp)  ", None),
        ("Incoming video call (accepted, 3m 5s)  ", None),
        ("Missed voice call  ", None),
        ("(This message was deleted)", None),
    ],
)
def test_signal_keeps_only_a_persons_words(read, body, words):
    chat = read(f"{SIGNAL}{body}\n")
    assert texts(chat) == ["hello", words][: 1 + bool(words)]
    assert sum(chat.left_out.values()) == (words is None)


def test_whatsapp_with_signals_stamps_is_still_whatsapp(read):
    export = "[2024-03-14 11:00:00] Me: hej\n\u200e[2024-03-14 11:01:00] Bo: \u200ebild utesluten\n"
    chat = read(export)
    assert (chat.format, texts(chat)) == ("WhatsApp (iOS)", ["hej"])


def test_signals_folder_has_one_chat_for_each_person(tmp_path):
    for name in ("Yev", "Bo"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "chat.md").write_text(f"{SIGNAL}{name}  \n")
        (tmp_path / name / "index.html").write_text("<html></html>")
    bodies = ["from JSON  ", "Outgoing call  "]
    records = [
        {"date": "2024-03-14T11:00:00", "sender": "Yev", "body": body, "quote": "> x"} for body in bodies
    ]
    (tmp_path / "Yev/data.json").write_text("".join(json.dumps(record) + "\n" for record in records))
    with pytest.raises(InputError, match=r"2 chats.* Bo, Yev"):
        read_chat(tmp_path)
    assert texts(read_chat(tmp_path, chat="Bo")) == ["hello", "Bo"]
    assert texts(read_chat(tmp_path / "Yev")) == ["from JSON"]
