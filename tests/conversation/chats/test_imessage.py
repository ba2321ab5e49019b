"""imessage-exporter's text. The samples are model-written, in the forms that the exporter's source gives."""

import pytest

from receipts_exp.conversation.chats import read_chat
from receipts_exp.errors import InputError

STAMP, LATER = "Mar 04, 2024  5:29:42 PM", "Mar 05, 2024 10:00:00 AM"
HELLO = f"{STAMP} (Read by them after 1 hour, 49 seconds)\nMe\nhello\n\n"
PHOTO = "/Users/ada/Library/Messages/Attachments/0a/10/IMG 1.heic"


def said(chat):
    return [(message.sender, message.text) for message in chat.messages]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("hi\nTapbacks:\nLoved by Me\n🎉 by Cy Young", "hi"),
        ("hi\nReactions:\nLiked by Me\n\nStand by me", "hi\nStand by me"),
        ("hi \nTapbacks: \nLoved by Me \nThis message responded to an earlier message. ", "hi"),
        ("hi\nSent with Confetti", "hi"),
        (f"{PHOTO}\nTapbacks:\nLoved by Me\nlook", "look"),
        (
            f"{LATER} hlelo\nyou\nEdited 5 seconds later: helo\nEdited 1 minute later: hello\nyou",
            "hello\nyou",
        ),
        ("hi\nBo unsent this message part 3 seconds after sending!", "hi"),
        ("Salut\nTranslated from:\nHello", "Hello"),
        ("https://example.org/a\nA headline\nIts summary in many words.", "https://example.org/a"),
        ("Song\nAlbum\nBand\nhttps://music.apple.com/1", "https://music.apple.com/1"),
        ("Reactions:\nmixed, to be honest", None),
        ("Sent with love", None),
        (f"you wrote at\n{STAMP}\nand at\n{STAMP} again", None),
        ("/s obviously", None),
        ("list:\n    indented\n\nend", None),
        ("see https://example.org/a.jpg\nnice", None),
        ("Edited a bit later: no", None),
        ("Original message:\nsee you at six", None),
        ("Her message:\nlook\nhttps://example.org", None),
        ("Check In: 3pm at the hotel", None),
        ("Find My keys please", None),
        ("Unable to format my drive!", None),
        ("* eggs\n* milk\n* tea", None),
        ("***", None),
        ("Attachment missing name metadata!\nlook", "look"),
    ],
)
def test_a_message_keeps_only_the_persons_words(read, body, words):
    assert said(read(f"{HELLO}{LATER}\nBo\n{body}\n\n")) == [("Me", "hello"), ("Bo", words or body)]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (PHOTO, "media without a caption"),
        ("attachments/12/34.jpeg\nAttachment missing!", "media without a caption"),
        ("C:\\backup\\33\\" + "3c" * 20, "media without a caption"),
        ("Audio Message.caf\nTranscription: what a machine heard", "media without a caption"),
        (f"Outline Sticker from Bo: {PHOTO} (App: Memoji)", "media without a caption"),
        ("GamePigeon message:\nYour move.", "media without a caption"),
        ("Apple\xa0Cash transaction: Sent $5", "media without a caption"),
        ("This message was deleted from the conversation!\nregretted words", "deleted Messages"),
        ("SharePlay Message\nEnded", "calls"),
        ("Started sharing location!", "notices"),
        ("Freeform message:\nPlan\nhttps://www.icloud.com/freeform/1", "media without a caption"),
        ("Google Maps message: \nMy location", "media without a caption"),
        (f"Check In: Arrived\nChecked in at {STAMP}", "media without a caption"),
        (" * *\n  *\n\n * *", "media without a caption"),
        ("Sticker not found!", "notices"),
        ("- Pizza (1)\n  - Bo\n- Soup (0)", "polls"),
        ("Loved “hello”", "likes and reactions"),
    ],
)
def test_the_exporters_own_words_are_left_out_and_counted(read, body, reason):
    chat = read(f"{HELLO}{LATER}\nBo\n{body}\n\n")
    assert (said(chat), chat.left_out) == ([("Me", "hello")], {reason: 1})


def test_announcements_are_notices_wherever_they_stand(read):
    notice = f"{STAMP} You unsent a message!\n\n"
    chat = read(f"{notice}{HELLO}{notice}{notice}{LATER}\nBo\n\n{notice}")
    assert (said(chat), chat.left_out) == ([("Me", "hello")], {"notices": 4, "empty texts": 1})


@pytest.mark.parametrize("indent", ["    ", ""])
def test_a_reply_is_read_once_and_the_rest_goes_back_to_what_it_answers(read, indent):
    """Early versions indent only the first line of a reply's text."""
    nested = f"    {LATER}\n    Bo\n    one\n{indent}two\n\n{indent}three\n\n"
    again = f"{LATER}\nBo\none\ntwo\n\nthree\nThis message responded to an earlier message.\n\n"
    chat = read(f"{STAMP}\nMe\n{PHOTO}\n{nested}my caption\n\n{again}")
    assert said(chat) == [("Me", "my caption"), ("Bo", "one\ntwo\n\nthree")]


def test_a_reply_that_is_not_repeated_is_kept(read):
    chat = read(f"{STAMP}\nMe\nhello\n    {LATER}\n    Bo\n    one\n    two\n\n")
    assert said(chat) == [("Me", "hello"), ("Bo", "one\ntwo")]


def test_a_pasted_whatsapp_line_does_not_change_the_format(read):
    assert read(f"{STAMP}\nMe\n14/03/2023, 20:05 - Cy: old\n\n").senders == {"Me": 1}


def test_a_folder_asks_which_chat_with_the_busiest_first(tmp_path):
    for name, count in (("+12025550100", 1), ("+12025550147", 2), ("orphaned", 0)):
        (tmp_path / f"{name}.txt").write_text(HELLO * count)
    with pytest.raises(InputError, match=r"one of: \+12025550147, \+12025550100\."):
        read_chat(tmp_path)
    assert len(read_chat(tmp_path, chat="(202) 555-0147").messages) == 2


def test_a_date_that_does_not_exist_is_refused_with_its_line(read):
    with pytest.raises(InputError, match=r"Feb 30, 2024 \(line 5\)"):
        read(HELLO + HELLO.replace("Mar 04", "Feb 30"))
