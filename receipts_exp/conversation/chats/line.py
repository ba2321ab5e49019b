"""LINE's text export from a phone: a line for each day, then time, Sender and text between tabs."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from receipts_exp.conversation.chats.chat import CALLS, DELETED, MEDIA, NOTICES, POLLS, Chat, Draft, Offer
from receipts_exp.conversation.chats.dates import Numbers, read_dates
from receipts_exp.conversation.chats.decoding import lines
from receipts_exp.conversation.chats.names import visible
from receipts_exp.conversation.chats.text_file import TextFile
from receipts_exp.conversation.chats.timestamps import written_date

_PERIOD = r"(?:[^\d\t\n]{0,8}| ?[\u0e01-\u0e4e]{8,12} ?)"  # Thai's words for AM and PM are the longest
_ENTRY = re.compile(rf"{_PERIOD}\d\d?[:.]\d\d{_PERIOD}\t")
_DAY = re.compile(r'[^\d\t\n:"]{0,24}\d[^\t\n:"]{4,16}\d[^\d\t\n:"]{0,24}\n?')
_MOST_TITLE_LINES = 10
_LABELS = """
Sticker | Photo | Video | Voice message | File | Contact | Location | Album | Albums | Note | Notes | Gift
スタンプ | 写真 | 動画 | ボイスメッセージ | ファイル | 連絡先 | 位置情報 | アルバム | ノート | プレゼント
貼圖 | 照片 | 影片 | 語音訊息 | 檔案 | 聯絡資訊 | 位置 | 位置訊息 | 相簿 | 記事本 | 禮物
贴图 | 视频 | 语音信息 | 文件 | 联系人 | 相册 | 记事本 | null
สติกเกอร์ | รูป | รูปภาพ | วิดีโอ | ข้อความเสียง | ไฟล์ | อัลบั้ม | โน้ต
스티커 | 사진 | 동영상 | 음성메시지 | 파일 | Stiker | Foto | Pesan suara
"""
_MEDIA = {label.strip() for label in re.split(r"[|\n]", _LABELS.strip())}
_LABEL = re.compile(r"\[([^\]\n]{1,20})\]")
_POLL = re.compile(r"\[(?:Poll|Polls|投票|โหวต|โพล|투표|Polling)\]")
_EMOJI = re.compile(r"(?:\((?:emoji|絵文字|null)\)\s*)+|(?:\([a-z][a-z ]{2,24}\)){2,}")
_CALL = re.compile(
    r"(?:☎\ufe0f?\s*)?(?:"
    r"(?:Call (?:time|duration)|(?:音声|ビデオ)?通話時間|通话时[间长]|통화 ?시간"
    r"|(?:ระยะ)?เวลา(?:ใน)?(?:การ)?(?:โทร|สนทนา)|(?:Durasi|Waktu) panggilan)[\s:：]*\d+[:.]\d\d(?:[:.]\d\d)?"
    r"|(?:Missed|Cancell?ed) (?:voice |video )?call|Call cancell?ed"
    r"|Group (?:voice |video )?call (?:started|ended)"
    r"|不在着信|通話に応答がありませんでした|通話をキャンセルしました"
    r"|グループ(?:音声|ビデオ)?通話が(?:開始され|終了し)ました"
    r"|未接來電|未接来电|您?已取消通[話话]|부재중 ?(?:전화|통화)|통화 ?취소|สายที่ไม่ได้รับ|ยกเลิกการโทร(?:แล้ว)?"
    r"|Panggilan (?:tak terjawab|dibatalkan)"
    r")[.。]?"
)
_NO_ANSWER = re.compile(
    r"(?:No answer|応答なし|無人接聽|无人接听|응답 ?없음|ไม่มี(?:ผู้รับสาย|การตอบรับ)|Tidak ada jawaban)[.。]?"
)
_UNSENT = re.compile(
    r"(?:Message unsent|(?P<who>.{1,40}) unsent a message)\.?"
    r"|(?:.{1,40}が)?メッセージの送信を取り消しました。?|.{0,40}(?:已收回訊息|撤回了一条消息)"
)


def recognises(file: TextFile) -> bool:
    start = [line for line in file.start.split("\n", 100)[:100] if line.strip()][: _MOST_TITLE_LINES + 2]
    found = next(((day, line) for day, line in pairwise(start) if _ENTRY.match(line)), None)
    return file.is_plain and found is not None and _day(found[0]) is not None


def chats(files: list[TextFile]) -> list[Offer]:
    return [file.offer(partial(_read, reading=file.reading)) for file in files]


def _read(data: bytes, order: str | None, reading: int) -> Chat:
    draft = Draft("LINE")
    places: dict[Numbers, str] = {}
    entries = list(_entries(data, places, draft))
    dates, notes = read_dates([day for day, _ in entries], places, order)
    draft.notes += notes
    texts = (entry.partition("\t")[2].strip() for _, entry in entries)
    unmarked_calls = any(_CALL.fullmatch(text) and text[0] != "☎" for text in texts)
    for day, entry in entries:
        first_line = entry.partition("\n")[0]
        sender, _, text = entry.partition("\t") if "\t" in first_line else ("", "", entry)
        text = _unquoted(text.strip())
        reason = _reason_to_leave_out(sender, text)
        if reason := reason or (_unmarked(text, unmarked_calls) if reading >= 3 else None):
            draft.left_out[reason] += 1
        else:
            draft.add(sender, dates[day], text)
    return draft.finish()


def _entries(data: bytes, places: dict[Numbers, str], draft: Draft) -> Iterator[tuple[Numbers, str]]:
    """Each entry's day and what follows its time. `places` gains where each day stands.

    A day's line stands right above an entry, in the form of the first. Any other date was typed.
    """
    day: Numbers | None = None
    form, typed = "", 0
    body: list[str] = []
    for number, line, following in _with_next_text(data):
        entry = _ENTRY.match(line) if day else None
        date = _day(line) if not entry and _ENTRY.match(following) else None
        if date and day and _form(line) != form:
            date, typed = None, typed + 1
        if day and body and (entry or date):
            yield day, "".join(body)
            body = []
        if date:
            day, form = date, _form(line)
            places.setdefault(date, f"{visible(line)} (line {number})")
        elif entry or body:
            body.append(line[entry.end() :] if entry else line)
    if day and body:
        yield day, "".join(body)
    if typed:
        draft.notes.append(f"Lines with a date in another form, kept as typed text: {typed:,}.")


def _with_next_text(data: bytes) -> Iterator[tuple[int, str, str]]:
    """Each line that is not blank, with its number, the blank lines after it, and the next such line."""
    held: list[str] = []
    held_at = 0
    for number, line in enumerate(chain(lines(data), ["."]), 1):  # the extra line lets out the last
        if not line.isspace():
            if held:
                yield held_at, "".join(held), line
            held, held_at = [line], number
        elif held:
            held.append(line)


def _day(line: str) -> Numbers | None:
    return written_date(line) if _DAY.fullmatch(line := line.strip()) else None


def _form(day: str) -> str:
    """`Thu, 03/14/2024` and `Fri, 3/15/2024` are both `a, 0/0/0`."""
    day = re.sub(r"^[^\d,][^,]*,", "a,", day.strip())
    return re.sub(r"\d+", "0", re.sub(r"[^\d\s,./()（）-]+\.?", "a", day))


def _unquoted(text: str) -> str:
    """The app puts quotes round a text of several lines. They are undoubled if all inside are doubled."""
    if "\n" not in text or not text[0] == text[-1] == '"':
        return text
    inside = text[1:-1]
    return inside if '"' in inside.replace('""', "") else inside.replace('""', '"')


def _reason_to_leave_out(sender: str, text: str) -> str | None:
    if (unsent := _UNSENT.fullmatch(text)) and (not sender or unsent["who"] in (None, "You", sender)):
        return DELETED
    if not sender:
        return NOTICES
    if text.startswith("☎ "):
        return CALLS
    return MEDIA if (label := _LABEL.match(text)) and label[1] in _MEDIA else None


def _unmarked(text: str, unmarked_calls: bool) -> str | None:
    """Why a text is the app's, though it has no `☎` and no label of the list.

    People type `No answer` too, so it is a call only in an export whose other calls have no mark.
    """
    if _CALL.fullmatch(text) or (unmarked_calls and _NO_ANSWER.fullmatch(text)):
        return CALLS
    if _POLL.match(text):
        return POLLS
    return MEDIA if _EMOJI.fullmatch(text) or _is_label(text) else None


def _is_label(text: str) -> bool:
    """A name alone in brackets, in any language. `[sigh]`, `[OK]`, `[笑]` and `[1]` are a person's."""
    name = label[1] if (label := _LABEL.fullmatch(text)) else ""
    only_words = all(unicodedata.category(each)[0] in "LMZ" for each in name)
    return len(name) > 1 and only_words and not name.islower() and not (name.isupper() and name.isascii())
