"""`receipts read`."""

import argparse
import json
import sys

from receipts_exp.cli.terminal import print_page
from receipts_exp.console import say, warn
from receipts_exp.conversation import guard, skipping
from receipts_exp.conversation.chat_file import redacted_messages
from receipts_exp.conversation.chats import Chat, read_chat
from receipts_exp.page import Block, Bullets, Heading, Table, Text
from receipts_exp.tasks.poems.excerpt import FEWEST_SNIPPETS
from receipts_exp.tasks.poems.snippets import FEWEST_WORDS, MOST_WORDS, cut_snippets


def read(args: argparse.Namespace) -> None:
    chat = skipping.without(read_chat(args.file, args.date_order, args.chat, args.encoding), args.skip)
    warnings = guard.warnings(chat, args.skip)
    if args.format == "json":
        rows = (
            json.dumps({"sender": m.sender, "date": m.date.isoformat(), "text": m.text})
            for m in chat.messages
        )
        sys.stdout.writelines(f"{',' if index else '['}\n{row}" for index, row in enumerate(rows))
        print("\n]")
        for note in chat.notes:
            say(f"Note: {note}")
        for warning in warnings:
            warn(warning)
    else:
        print_page([Heading(args.file.name or str(args.file), 1), *_summary(chat, warnings)])


def _summary(chat: Chat, warnings: list[str]) -> list[Block]:
    snippets = cut_snippets(redacted_messages(chat), letters=False)
    first, last = chat.messages[0].date, chat.messages[-1].date
    facts = [
        f"Format: {chat.format}",
        f"Span: {first} to {last}",
        f"Messages: {len(chat.messages):,}",
        f"Snippets: {len(snippets):,}",
        *chat.notes,
    ]
    unused = len(chat.messages) - len({snippet.message.ordinal for snippet in snippets})
    left_out = {
        **chat.left_out,
        f"Messages with no piece of {FEWEST_WORDS} to {MOST_WORDS} words, so no Snippet": unused,
    }
    reasons = [(why, f"{count:,}") for why, count in left_out.items() if count]
    page: list[Block] = [
        Bullets(facts),
        Heading("Senders"),
        Table(("Sender", "Messages"), [(name, f"{count:,}") for name, count in chat.senders.items()]),
        Heading("Left out"),
        Table(("what", "count"), reasons) if reasons else Text("Nothing."),
        *(Text(warning, "warning") for warning in warnings),
    ]
    if len(chat.senders) > 2:
        page.append(
            Text(
                "This is a group chat: a run needs conversation.giver and conversation.recipient.", "warning"
            )
        )
    if len(snippets) < FEWEST_SNIPPETS:
        page.append(Text(f"This is too small for a Poem, which needs {FEWEST_SNIPPETS} Snippets.", "warning"))
    return page
