"""Files, folders and zips; encodings; limits."""

import io
import json
import struct
import zipfile

import pytest

from receipts_exp.conversation.chats import containers, read_chat
from receipts_exp.errors import InputError

LINE = "14/03/2023, 20:05 - Zoë: déjà vu\n"


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def part(*seconds, title="Ada"):
    records = [{"sender_name": "Ada", "timestamp_ms": 1678791600000 + n, "content": str(n)} for n in seconds]
    return json.dumps({"participants": [], "title": title, "messages": records})


def texts(chat):
    return [message.text for message in chat.messages]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, end):
    chat = read((LINE + "encore\n").replace("\n", end).encode(encoding))
    assert (chat.senders, texts(chat)) == ({"Zoë": 1}, ["déjà vu\nencore"])
    assert any("Windows-1252" in note for note in chat.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(("text", "encoding"), [("Привет", "cp1251"), ("こんにちは", "shift_jis")])
def test_other_scripts_need_their_encoding_named(read, text, encoding):
    data = f"date,from,text\n2023-03-14,Ada,{text}\n".encode(encoding)
    with pytest.raises(InputError, match=r"save it as UTF-8, or set conversation\.encoding"):
        read(data)
    chat = read(data, encoding=encoding)
    assert texts(chat) == [text]
    assert "not Unicode" in chat.notes[0]


@pytest.mark.parametrize(
    ("text", "page"),
    [
        ("děkuji, přijdu večer", 1250),
        ("dziękuję, już jadę, żółć", 1250),
        ("teşekkür ederim küçüğüm", 1254),
        ("je suis très fatiguée, à bientôt", 1252),
        ("Stasera la cena è pronta, ti chiamo più tardi", 1252),
        ("it’s £5 at the café", 1252),
    ],
)
def test_a_latin_code_page_is_found_and_reported(read, text, page):
    chat = read(f"date;from;text\n2023-03-14;Ada;{text}\n".encode(f"cp{page}"))
    assert texts(chat) == [text]
    assert f"Windows-{page}" in chat.notes[0]


def test_plain_ascii_gets_no_note(read):
    assert read("date,from,text\n2023-03-14,Ada,hi\n").notes == ()


@pytest.mark.parametrize("encoding", ["klingon", "hex", "idna", "", "utf-16"])
def test_an_encoding_that_cannot_be_used_is_refused(read, encoding):
    with pytest.raises(InputError, match=r"conversation\.encoding"):
        read(LINE.encode("utf-16-le"), encoding=encoding)


def test_one_bad_byte_does_not_turn_utf_8_into_a_code_page(read):
    assert texts(read(LINE.encode() + b"\xf0\x9f!\n" + LINE.encode())) == ["déjà vu\n\ufffd!", "déjà vu"]


def test_a_damaged_character_is_reported(read):
    chat = read(LINE.encode() + b"\xf0\x9f")
    assert texts(chat) == ["déjà vu\n\ufffd"]
    assert any("Damaged" in note for note in chat.notes)


def test_media_is_never_opened_and_does_not_count(read, monkeypatch):
    monkeypatch.setattr(containers, "MAX_BYTES", 1000)
    data = zipped({"_chat.txt": LINE, "film.mp4": b"media" * 1000}, zipfile.ZIP_STORED)
    assert texts(read(data.replace(b"media", b"wrong"))) == ["déjà vu"]  # opening it would fail its checksum


@pytest.mark.parametrize(
    "content", [LINE * 100, zipped({"a.txt": LINE * 100}), zipped({f"{n}.txt": LINE for n in range(100)})]
)
def test_text_past_the_limit_is_refused(read, monkeypatch, content):
    monkeypatch.setattr(containers, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        read(content)


def test_a_zip_that_understates_its_size_is_refused(read):
    data = zipped({"a.txt": LINE * 10_000})
    true_size = struct.pack("<I", len(LINE.encode()) * 10_000)
    with pytest.raises(InputError, match="damaged"):
        read(data.replace(true_size, struct.pack("<I", 100)))


def test_attachments_are_not_taken_for_the_chat(read):
    files = {
        "Chat with Zoë.txt": LINE + "14/03/2023, 20:06 - Bo: \u200eOld chat.txt (file attached)\n",
        "Old chat.txt": "13/01/2020, 10:00 - Cy: long ago\n",
        "list.csv": "date,name,text\n2023-03-14,Di,milk\n",
        "broken.json": '{"a": ',
        "__MACOSX/._Chat with Zoë.txt": LINE,
    }
    chat = read(zipped(files))
    assert texts(chat) == ["déjà vu"]
    assert "Other text files beside the chat, not read: 3." in chat.notes


def test_parts_are_joined_by_time_without_repeats(read):
    files = {"a/message_1.json": part(5, 4), "a/message_10.json": part(1), "a/message_2.json": part(4, 3)}
    chat = read(zipped(files | {"b/message_1.json": part(9, title="Bo")}), chat="Ada")
    assert texts(chat) == ["1", "3", "4", "5"]
    assert chat.left_out == {"repeats of Messages in another file": 1}


def test_one_part_alone_says_that_there_are_more(tmp_path):
    for number in (1, 2):
        (tmp_path / f"message_{number}.json").write_text(part(number))
    assert any("Give their folder" in note for note in read_chat(tmp_path / "message_1.json").notes)
    assert texts(read_chat(tmp_path)) == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (zipped({"message_1.json": part(1), "message_2.json": ""}), "message_2.json: The file is empty"),
        (zipped({"message_1.json": part(1), "message_2.json": part(2)[:-9]}), "message_2.json: Its JSON"),
        (zipped({"a.txt": LINE, "b.txt": LINE}), "2 chats"),
        (zipped({"message_1.html": "<html></html>", "notes.txt": "hello"}), "HTML"),
        (zipped({"photo.jpg": "x"}), "no Messages"),
        (zipped({"[Content_Types].xml": "<x/>"}), "Save it as CSV"),
        (zipped({"a.txt": LINE}, zipfile.ZIP_BZIP2), "Unpack it"),
        (zipped({"a.txt": LINE})[:-30], "damaged or incomplete"),
        (bytes(range(256)), "not a chat"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.txt: There is no such file"):
        read_chat(tmp_path / "gone.txt")
