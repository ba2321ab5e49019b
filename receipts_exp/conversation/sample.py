"""The sample chat that ships with the package."""

import datetime as dt
from pathlib import Path

from receipts_exp.conversation.messages import Conversation, Message, Source

CREDIT = "The sample chat is model-written, and its two people are invented."


class Sample(Source):
    @property
    def title(self) -> str:
        return "sample"

    def load(self, data_dir: Path) -> tuple[Conversation, str, str]:
        rows = Path(__file__).with_name("sample_chat.tsv").read_text("utf-8").splitlines()
        messages = tuple(
            Message(ordinal, sender, dt.date.fromisoformat(date), text)
            for ordinal, (date, sender, text) in enumerate(row.split("\t") for row in rows)
        )
        first, second = dict.fromkeys(message.sender for message in messages)
        return Conversation(messages, credit=CREDIT), *self.roles(first, second)
