"""Readers for the files that chat apps export. The format is chosen by content, never by extension."""

from receipts_exp.conversation.chats.chat import Chat
from receipts_exp.conversation.chats.reader import read_chat

__all__ = ["Chat", "read_chat"]
