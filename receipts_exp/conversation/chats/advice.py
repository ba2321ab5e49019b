"""What to tell the user about a file that no reader takes."""

import re

from receipts_exp.conversation.chats.chat import NotAChat
from receipts_exp.conversation.chats.delimited import find_header
from receipts_exp.conversation.chats.text_file import START_BYTES, TextFile

READABLE = (
    "an export of WhatsApp, iMessage, Android's SMS, Telegram, Messenger, Instagram, Signal, LINE or "
    "Discord, or CSV or JSON Lines with sender, date and text"
)
_HTML = r"(?is)\A\s*<(?=!doctype html|html|head|body|div|meta|.*?<html\b)"
_XML = r"\A\s*<(?:\?xml|!--)"
_DATABASE = r"\ASQLite format 3"
_PDF = r"\A%PDF-"
_ARCHIVE = r"\A(?:7z..'\x1c|Rar!\x1a|\x1f.\x08)"
_FENCED_JSON = r'\A\s*(?://|/\*|#|```).*\n\s*[\[{]\s*["{]'
_MAY_BE_NO_CHAT = (_HTML, _XML, _DATABASE, _PDF, _ARCHIVE, _FENCED_JSON)
_AS_TABLE = "Make it CSV with date, sender and text."

# What the start of a file holds, and the advice for it. The first that matches is given.
_KNOWN = {
    rf"{_HTML}(?=.*?(?:chatlog__|preamble__guild))": (
        "It is DiscordChatExporter's HTML, which is not read. Export the chat again as JSON."
    ),
    rf'{_HTML}(?=.*?(?:\.iMessage\b|class="sent iMessage"))': (
        "It is imessage-exporter's HTML, which is not read. Export the chat again with `--format txt`."
    ),
    rf'{_HTML}(?=.*?class="page_wrap")': (
        "It is Telegram's HTML, which is not read. Export the chat again, choosing JSON as the format."
    ),
    rf"{_HTML}(?=.*?\b_a6-[gh]\b)": (
        "It is Messenger's or Instagram's HTML, which is not read. Export the chat again, choosing JSON."
    ),
    _HTML: (
        "It is HTML, which is not read. Export the chat again: as JSON from Telegram, Messenger, Instagram "
        "or Discord, as text from imessage-exporter, or as CSV from iMazing. From signal-export, give "
        "chat.md."
    ),
    r"(?s)\A\s*<.*?<calls\b": "It is SMS Backup & Restore's call log. Give the file sms-….xml.",
    _XML: f"It is XML, but not from SMS Backup & Restore. {_AS_TABLE}",
    _DATABASE: (
        "It is a database, which is not read. For Apple's chat.db or sms.db, run "
        "`imessage-exporter --format txt` and give the text file. For another app, use its own export."
    ),
    _PDF: "It is a PDF, which is not read. Export the chat again as text, CSV or JSON.",
    _ARCHIVE: "It is an archive, but not a zip. Unpack it and give the folder.",
    r"\A={20,}\nGuild: ": (
        "It is DiscordChatExporter's text, which is not read. Export the chat again as JSON."
    ),
    r'\AID,Timestamp,Contents,|\A\[\s*\{\s*"ID": ?"?\d+"?,\s*"Timestamp":': (
        "It is from Discord's data package, which has only your own Messages. Export the chat with "
        "DiscordChatExporter, as JSON."
    ),
    r"(?m)^\d{4}\.\d\d\.\d\d \S+\n\d\d:\d\d \S": (
        "It is from LINE for computers, which does not mark where a Sender's name ends. Export the chat "
        "from LINE on your phone."
    ),
    r"(?s)\A[^\n]*(?:KakaoTalk|카카오톡).*\d:\d\d": f"It is KakaoTalk's text, which is not read. {_AS_TABLE}",
    r"(?m)^\[\d\d?:\d\d.{0,6}\] \*\*.{1,120}:\*\*": (
        "It is WhatsApp's Markdown. Give the .txt file of the same export, or its whole zip."
    ),
    _FENCED_JSON: ("Its JSON has a comment or a code fence around it. Remove those lines."),
}
_KNOWN_SUFFIXES = {
    r"\.crypt\d+": "It is WhatsApp's encrypted backup, which is not read. In the chat, use Export chat.",
    r"\.backup": "It is an encrypted backup, which is not read. For Signal, run signal-export on Signal "
    "Desktop, and give chat.md.",
}


class KnownFormat(NotAChat):
    """A chat in a form that is not read. In a folder or a zip, its advice goes before any other."""


class UnreadExport(KnownFormat):
    """It is surely a chat, where a PDF or a web page only may be."""


def known_format(file: TextFile) -> KnownFormat | None:
    """The advice for a file in a format that is known and not read."""
    for known, text in ((_KNOWN_SUFFIXES, file.name.suffix), (_KNOWN, file.start)):
        for pattern, advice in known.items():
            if re.search(pattern, text):
                return KnownFormat(advice) if pattern in _MAY_BE_NO_CHAT else UnreadExport(advice)
    return None


def refusal(file: TextFile) -> NotAChat:
    """Why the file is not read, and what to give in its place."""
    if not file.start.strip() and file.raw.size <= START_BYTES:
        return NotAChat("The file is empty. Export the chat again.")
    if known := known_format(file):
        return known
    if header := find_header(file.start):
        return NotAChat(header.columns.cure("column"))
    return NotAChat(f"It is not a chat in a recognised format. Give {READABLE}.")
