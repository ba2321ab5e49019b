"""Signs that an export has a form that its reader does not know.

Apps change their exports without notice. A new placeholder then shows as one label, one text or one
template many times over, and a new kind of row as many rows left out.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from receipts_exp.conversation.chats import Chat
from receipts_exp.conversation.chats import chat as reasons
from receipts_exp.conversation.chats.names import visible
from receipts_exp.conversation.redaction import EMAIL, PHONE, redact
from receipts_exp.conversation.skipping import SKIPPED, matcher, to_type

# Each sign needs both a count and a share, so that a short chat does not raise it by chance.
_LABELS = 3, 0.01
_SAME_TEXTS = 5, 0.05
_TEMPLATES = 5, 0.005
_LEFT_OUT = 5, 1 / 3
_LEFT_OUT_UNEXPLAINED = 5, 0.1

_EXPLAINED = {
    reasons.NOTICES,
    reasons.MEDIA,
    reasons.DELETED,
    reasons.CALLS,
    reasons.LIKES,
    reasons.POLLS,
    reasons.DRAFTS,
}
_LABEL = r"<[^<>\n]{2,60}>|\[[^\[\]\n]{2,60}\]|\([^()\n]{2,60}\)|\{[^{}\n]{2,60}\}|【[^【】\n]{1,60}】"
_FIRST_LABEL, _LAST_LABEL = re.compile(rf"[\u200e\u200f]?({_LABEL})"), re.compile(rf"({_LABEL})\Z")
_DURATION, _NUMBER = re.compile(r"\d+(?::\d+)+"), re.compile(r"\d+(?:[.,]\d+)*")
# What is private, what a terminal does not show as it is, and what Hydra takes for a sweep or a variable.
_UNTYPABLE = re.compile(rf"{re.escape(EMAIL)}|{re.escape(PHONE)}| {{2,}}|,(?! \S)|\$(?={{)")
_MOST_NAMED = 3
_LONGEST_SHOWN = 60
_CHECK = "`receipts read FILE --format json` shows what was read."
_IN_A_POEM = f"If the app wrote it, it can end up in a Poem. {_CHECK}"


class Sign(NamedTuple):
    note: str
    """Safe to store and to export: it quotes no Message."""
    quoted: str = ""
    """The words meant, redacted. They may be a person's own, so they are only for the terminal."""
    cure: str = ""
    """What to type to leave these Messages out. It too is only for the terminal."""


def signs(chat: Chat, skip: Sequence[str] = ()) -> list[Sign]:
    """What the user should check before paying for a run on this chat, which was read with `skip`."""
    total = len(chat.messages)
    texts = Counter(message.text for message in chat.messages)
    labels: Counter[str] = Counter()
    for text, count in texts.items():
        for label in set(_labels(text)):
            labels[label] += count
    found = [
        ("have one bracketed label", count, _shown(label), _template(label.replace("#", "0")))
        for label, count in labels.most_common(_MOST_NAMED)
        if _unusual(count, total, _LABELS)
    ]
    found += [
        ("differ only in their numbers", count, _pattern(template), template)
        for template, count in _templates(texts).most_common(_MOST_NAMED)
        if _unusual(count, total, _TEMPLATES)
    ]
    found += [
        ("have the same text", count, _shown(text), text)
        for text, count in texts.most_common(_MOST_NAMED)
        if _unusual(count, total, _SAME_TEXTS) and not any(_labels(text))
    ]
    return [
        Sign(f"{_share(count, total)} Messages {what}. {_IN_A_POEM}", quoted, _cure(text, texts, skip))
        for what, count, quoted, text in found
    ] + [Sign(note) for note in _much_left_out(chat)]


def warnings(chat: Chat, skip: Sequence[str] = ()) -> list[str]:
    """The signs as sentences for the terminal."""
    return [
        f"“{quoted}”: {note} {cure}".strip() if quoted else note for note, quoted, cure in signs(chat, skip)
    ]


def _template(text: str) -> str:
    """`Call 4:07` and `Call 1:02:33` are `Call *:*`, whose colon spares `Call me`."""
    return _NUMBER.sub("*", _DURATION.sub("*:*", text))


def _templates(texts: Counter[str]) -> Counter[str]:
    """The count of Messages for each template that has words, and stands for more than one text."""
    counts, forms = Counter[str](), Counter[str]()
    for text in filter(_NUMBER.search, texts):
        template = _template(
            redact(text) if "@" in text else text
        )  # without its digits, an address is missed
        counts[template] += texts[text]
        forms[template] += 1
    return Counter({each: n for each, n in counts.items() if forms[each] > 1 and any(map(str.isalpha, each))})


def _pattern(text: str) -> str:
    """A pattern that the text matches, and that can be copied from a terminal."""
    shown = "".join(each if each.isprintable() else "*" for each in _UNTYPABLE.sub("*", redact(text)))
    return re.sub(
        r"\*+", "*", shown if len(shown) <= _LONGEST_SHOWN else f"{shown[:_LONGEST_SHOWN].rstrip(', ')}*"
    )


def _cure(text: str, texts: Counter[str], skip: Sequence[str]) -> str:
    """Its count shows whether the pattern takes more than the sign meant."""
    pattern = _pattern(text)
    count = sum(texts[each] for each in filter(matcher(pattern), texts))
    if not 0 < count < texts.total():
        return ""
    return f"To leave out what matches ({count:,}), {to_type(pattern, skip)}"


def _labels(text: str) -> Iterator[str]:
    """The bracketed words at either end, with `#` for each number: `[Photo 12]` is `[Photo #]`."""
    last = _LAST_LABEL.search(text, max(0, len(text) - 62)) if text[-1:] in ">])}】" else None
    for label in filter(None, (_FIRST_LABEL.match(text), last)):
        if label[1] not in (EMAIL, PHONE) and any(map(str.isalpha, label[1])):
            yield re.sub(r"\d+", "#", label[1])


def _much_left_out(chat: Chat) -> list[str]:
    counts = Counter(
        {why: count for why, count in chat.left_out.items() if why not in (reasons.REPEATS, SKIPPED)}
    )
    rows = len(chat.messages) + counts.total()
    unexplained = Counter({why: count for why, count in counts.items() if why not in _EXPLAINED})
    for each, limits in ((counts, _LEFT_OUT), (unexplained, _LEFT_OUT_UNEXPLAINED)):
        if _unusual(each.total(), rows, limits):
            return [
                f"{_share(counts.total(), rows)} rows were left out, many as {each.most_common(1)[0][0]}. "
                f"If the chat has more words than were read, its export has an unknown form. {_CHECK}"
            ]
    return []


def _unusual(count: int, total: int, limits: tuple[int, float]) -> bool:
    return count >= limits[0] and count >= limits[1] * total


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.0%}) of the {total:,}"


def _shown(text: str) -> str:
    text = visible(redact(text))
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"
