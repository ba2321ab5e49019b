"""The Messages that the user leaves out by pattern. `*` is any text, and every other character is itself."""

import contextlib
import fnmatch
import json
import re
import shlex
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace

import yaml

from receipts_exp.conversation.chats import Chat
from receipts_exp.errors import InputError

SKIPPED = "Messages that match a pattern to skip"

_LIST = re.compile(r"\[\s*(?:[\"'].*)?\]|\[[^\[\]]*,[^\[\]]*\]", re.DOTALL)


def patterns_in(setting: object) -> object:
    """`conversation.skip` as a list. The command line gives it as typed, so a list too comes as text.

    `["a", "b"]` and `[a, b]` are lists, but `[Photo]` is one pattern.
    """
    if not isinstance(setting, str):
        return () if setting is None else setting if isinstance(setting, list | tuple) else [setting]
    if not _LIST.fullmatch(setting):
        return [setting]
    if not re.match(r"\[\s*[\"'\]]", setting):
        return [each.strip() for each in setting[1:-1].split(",")]
    with contextlib.suppress(yaml.YAMLError):
        return yaml.safe_load(setting)
    raise ValueError("""must be one pattern, or a list like '["Call time *", "[Poll] *"]'""")


def matcher(pattern: str) -> Callable[[str], object]:
    """Tells whether a whole text fits the pattern."""
    glob = re.sub(r"[\[?]", r"[\g<0>]", unicodedata.normalize("NFC", pattern.strip()))
    match = re.compile(fnmatch.translate(glob)).match
    return lambda text: match(unicodedata.normalize("NFC", text))


def without(chat: Chat, patterns: Sequence[str]) -> Chat:
    """The chat less the Messages that match, which are counted."""
    if not patterns:
        return chat
    texts = {message.text for message in chat.messages}
    matches = [set(filter(matcher(pattern), texts)) for pattern in patterns]
    skipped = set[str]().union(*matches)
    if skipped == texts:
        raise InputError("Every Message matches conversation.skip (for `receipts read`, --skip). Narrow it.")
    kept = (message for message in chat.messages if message.text not in skipped)
    messages = tuple(replace(message, ordinal=n) for n, message in enumerate(kept))
    idle = (
        f"Pattern {n} to skip matches no Message. It must fit the whole text; `*` stands for any part."
        for n, found in enumerate(matches, 1)
        if not found
    )
    left_out = chat.left_out | {SKIPPED: len(chat.messages) - len(messages)}
    return replace(chat, messages=messages, left_out=left_out, notes=(*chat.notes, *idle))


def to_type(pattern: str, already: Sequence[str]) -> str:
    """The words that add the pattern, quoted for a POSIX shell. The key is set once, so it lists them all."""
    flag = f"--skip{'=' if pattern.startswith('-') else ' '}{shlex.quote(pattern)}"
    listed = json.dumps([*already, pattern], ensure_ascii=False)
    return f"give `read` {flag} and `run` conversation.skip={shlex.quote(listed)}"
