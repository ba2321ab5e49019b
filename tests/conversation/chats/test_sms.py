"""SMS Backup & Restore's XML. The samples are model-written, with the fields that its maker documents."""

import tracemalloc

import pytest

from receipts_exp.conversation.chats import containers, read_chat
from receipts_exp.errors import InputError

ADA, BO, OWN = "+12025550147", "+12025550188", "+12025550100"
LATE = 1710463500000  # 00:45 UTC on 15 March 2024


def backup(*elements):
    return "<?xml version='1.0' encoding='UTF-8' ?>\n<smses>\n" + "\n".join(elements) + "\n</smses>"


def sms(body, box=1, address=ADA, name="Ada", date=LATE, more=""):
    return f'<sms address="{address}" date="{date}" type="{box}" body="{body}" contact_name="{name}" {more}/>'


def mms(text, origin, address, data=""):
    parts = f'<part ct="image/png" text="null" data="{data}"/><part ct="text/plain" text="{text}"/>'
    return (
        f'<mms address="{address}" date="{LATE}" msg_box="{2 if origin == OWN else 1}">'
        f'<parts>{parts}</parts><addrs><addr address="{origin}" type="137"/></addrs></mms>'
    )


def said(chat):
    return [(message.sender, message.text) for message in chat.messages]


def test_one_number_in_several_forms_is_one_chat(read):
    chat = read(backup(sms("a"), sms("b", 2, "(202) 555-0147"), sms("c", 1, "2025550147", "(Unknown)")))
    assert said(chat) == [("Ada", "a"), ("Me", "b"), ("Ada", "c")]


def test_a_backup_of_many_chats_asks_for_one_by_name_or_number(read):
    export = backup(
        sms("code 1", address="BANK", name="(Unknown)"), sms("a"), sms("b", 2), sms("c", address=BO)
    )
    with pytest.raises(InputError, match=r"3 chats\. Set conversation\.chat .* one of: Ada, BANK, Ada \(2\)"):
        read(export)
    assert (
        said(read(export, chat="ada"))
        == said(read(export, chat="202 555 0147"))
        == [("Ada", "a"), ("Me", "b")]
    )


def test_a_group_is_a_chat_of_its_own_and_the_owner_is_no_member(read):
    export = backup(
        sms("a"),
        mms("b", OWN, f"{OWN}~{ADA}"),
        mms("c", BO, f"{ADA}~{BO}"),
        mms("d", ADA, f"{BO}~{OWN}~{ADA}"),
    )
    assert said(read(export, chat="Ada")) == [("Ada", "a"), ("Me", "b")]
    assert said(read(export, chat=f"Ada, {BO}")) == [(BO, "c"), ("Ada", "d")]


def test_a_contact_called_me_is_not_the_owner(read):
    assert read(backup(sms("a", name="Me"), sms("b", 2, name="Me"))).senders == {"Me (2)": 1, "Me": 1}


def test_googles_reactions_are_known_by_their_marks_in_any_language(read):
    reactions = [
        "\u200a\u200b👍\u200b zu „\u200aa\u200a“\u200a",
        "\u200a「\u200aa\u200a」の\u200c👍\u200cを削除\u200a",
    ]
    typed = ["👍 zu „a“", "so\u200a—\u200ait goes"]
    chat = read(backup(*map(sms, reactions + typed)))
    assert ([text for _, text in said(chat)], chat.left_out) == (typed, {"likes and reactions": 2})


def test_what_is_no_message_is_counted(read):
    tapbacks = ["Loved “a”", "Reacted 😂 to “a”", "\u200a👍\u200b to “\u200aa\u200a”\u200a"]
    elements = [sms("Loved it"), sms("x", 3), sms("x", 5), mms("null", ADA, ADA), *map(sms, tapbacks)]
    chat = read(backup(*elements))
    assert said(chat) == [("Ada", "Loved it")]
    assert chat.left_out == {
        "likes and reactions": 3,
        "drafts and unsent Messages": 2,
        "media without a caption": 1,
    }


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("Mar 14, 2024 8:45:00 PM", 14),
        ("14.03.2024 20:45:00", 14),
        ("14.3.2024 20.45.00", 14),
        ("3/14/24 8:45 PM", 14),
        ("2024年3月15日 09:45:00", 15),
        ("null", 15),
    ],
)
def test_the_date_is_the_phones_own_or_else_that_in_utc(read, written, day):
    chat = read(backup(sms("a", more=f'readable_date="{written}"')))
    assert str(chat.messages[0].date) == f"2024-03-{day}"
    assert any("UTC" in note for note in chat.notes) == (written == "null")


@pytest.mark.parametrize("chunk", [1, 7, 2**20])
def test_references_and_attachments_survive_any_cut_between_chunks(read, monkeypatch, chunk):
    monkeypatch.setattr(containers, "_CHUNK", chunk)
    body = "é&#55357;&#56832;&#xD83D;&#xDE00; &#55357; &#0;&#27;&amp;#55357; &#60;&#10;my data="
    chat = read(backup(sms(body), mms("look", ADA, ADA, "QUJD&#10;" + "QUJD" * 40 + "&#10;QQ==")))
    assert said(chat) == [("Ada", "é😀😀 \ufffd &#55357; <\nmy data="), ("Ada", "look")]


def test_attachments_are_neither_held_nor_counted(tmp_path, monkeypatch):
    path = tmp_path / "sms.xml"
    path.write_text(backup(sms("a")))
    read_chat(path)  # so that imports are not measured
    path.write_text(backup(mms("look", ADA, ADA, "QUJD" * 6_000_000)))
    monkeypatch.setattr(containers, "MAX_BYTES", 10_000)
    tracemalloc.start()
    try:
        assert said(read_chat(path)) == [(ADA, "look")]
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()
    monkeypatch.setattr(containers, "MAX_BACKUP_BYTES", 10_000)
    with pytest.raises(InputError, match="leave out the media"):
        read_chat(path)


def test_backups_in_one_folder_are_joined_without_repeats(tmp_path):
    (tmp_path / "sms-1.xml").write_text(backup(sms("a"), sms("a")))
    (tmp_path / "sms-2.xml").write_text(backup(sms("a"), sms("b", date=LATE + 1)))
    (tmp_path / "calls-1.xml").write_text("<?xml version='1.0'?><calls></calls>")
    assert [text for _, text in said(read_chat(tmp_path))] == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (backup(sms("&a;")).replace("<smses>", '<!DOCTYPE smses [<!ENTITY a "aaaa">]><smses>'), "entities"),
        (backup(sms("a")).replace("<smses>", '<!DOCTYPE smses SYSTEM "absent.dtd"><smses>'), "DOCTYPE"),
        (backup(sms("a"), sms("b"))[:-20], "damaged or incomplete at line 4"),
        (backup(sms("a", date="soon")), "line 3 has no readable date"),
        (backup(), "no Messages"),
        (backup(sms("a " * 2**23 + " " * 2**21)), "element too long"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_refusals_name_their_cause(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)
