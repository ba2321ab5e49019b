"""iMazing's CSV of iMessage, SMS or WhatsApp. Its rows name no Sender for what the phone's owner wrote."""

from functools import partial

from receipts_exp.conversation.chats import delimited
from receipts_exp.conversation.chats.chat import DELETED, LIKES, MEDIA, NOTICES, OWNER, Offer, is_tapback
from receipts_exp.conversation.chats.text_file import TextFile

_COLUMNS = {"messagedate", "type", "sendername", "text"}


def recognises(file: TextFile) -> bool:
    header = delimited.full_header(file)
    return header is not None and header.places.keys() >= _COLUMNS


def chats(files: list[TextFile]) -> list[Offer]:
    offers = []
    for file in files:
        if header := delimited.full_header(file):
            table = delimited.read_table(file.data, header, "iMazing", partial(_sift, reading=file.reading))
            offers += table.offers(file.title, always_by_chat=True)
    return offers


def _sift(row: delimited.Row, reading: int) -> str | None:
    kind = row["type"].strip().casefold()
    if kind == "notification":
        return NOTICES
    if row["deleteddate"].strip():
        return DELETED
    if not row["text"].strip("\ufffc \n") and row["attachment"].strip():
        return MEDIA
    if not row["sendername"].strip():
        row["sendername"] = OWNER if kind == "outgoing" else row["senderid"] or row["chatsession"]
    return LIKES if is_tapback(row["text"], reading) else None
