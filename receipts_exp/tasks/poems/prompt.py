"""The prompt: instructions, the Conversation as rows, and last of all the Occasion."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from receipts_exp.conversation.messages import Message
from receipts_exp.errors import InputError
from receipts_exp.prompting import fill
from receipts_exp.settings import Settings
from receipts_exp.tasks.poems.excerpt import Excerpt
from receipts_exp.tokens import count_tokens


class PromptSettings(Settings):
    name: str
    quarter_markers: bool
    before: str
    after: str
    occasion: str


@dataclass(frozen=True)
class Prompt:
    shown: Excerpt
    every: int
    """1, or k if only every k-th day fits the window."""
    prefix: str
    tails: dict[str, str]
    """By Occasion."""


def fit_prompt(
    settings: PromptSettings, shown: Excerpt, roles: tuple[str, str], occasions: Sequence[str], room: int
) -> Prompt:
    """The prompt with every k-th day, for the smallest k that fits in `room` tokens."""

    def size(prompt: Prompt) -> int:
        return count_tokens(prompt.prefix, max(prompt.tails.values(), key=len)).cautious

    prompt = _render(settings, shown, 1, roles, occasions)
    if size(prompt) <= room:
        return prompt
    # A lower bound for each day passes over the values of k that cannot fit, without rendering them.
    least: Counter[dt.date] = Counter()
    for message, text in shown.snippets:
        least[message.date] += count_tokens(one_line(text)).cautious + 1
    for every in range(2, len(shown.days) + 1):
        if sum(least[day] for day in shown.kept_days(every)) <= room:
            prompt = _render(settings, shown.thinned(every), every, roles, occasions)
            if size(prompt) <= room:
                return prompt
    raise InputError(
        f"Not even one day of the Conversation fits in the {room:,} tokens that model.context leaves "
        "beside model.budget. Raise the context or lower the budget."
    )


def one_line(text: str) -> str:
    """With no line break of any kind, text cannot pass for a row, a header or a marker."""
    return " ".join(text.split())


def initials(names: Sequence[str]) -> dict[str, str]:
    """Each Sender's initial, numbered if they share it."""
    letters = [next((c for c in name if c.isalnum()), "X").upper()[0] for name in names]
    shared = len(set(letters)) < len(letters)
    return {name: f"{letters[i]}{i + 1}" if shared else letters[i] for i, name in enumerate(names)}


def _render(
    settings: PromptSettings, shown: Excerpt, every: int, roles: tuple[str, str], occasions: Sequence[str]
) -> Prompt:
    labels = initials(roles)
    quarters = sorted({shown.span.quarter(snippet.message.date) for snippet in shown.snippets})
    values = {
        "giver": one_line(roles[0]),
        "recipient": one_line(roles[1]),
        "giver_initial": labels[roles[0]],
        "recipient_initial": labels[roles[1]],
        "fewest": shown.size.fewest,
        "most": shown.size.most,
        "quarters": [(quarter, *shown.span.quarter_dates(quarter)) for quarter in quarters],
    }
    rows = "\n".join(_rows(shown, labels, settings.quarter_markers))
    parts = fill(settings.before, "prompt.before", values), rows, fill(settings.after, "prompt.after", values)
    tails = {o: fill(settings.occasion, "prompt.occasion", {**values, "occasion": o}) for o in occasions}
    return Prompt(shown, every, "".join(f"{part}\n\n" for part in parts if part), tails)


def _rows(shown: Excerpt, labels: dict[str, str], markers: bool) -> Iterator[str]:
    """A Message with no Snippet has nothing to pick, and gets no header."""
    current: Message | None = None
    marked = 0
    for index, (message, text) in enumerate(shown.snippets):
        if message is not current:
            current = message
            if markers and (quarter := shown.span.quarter(message.date)) > marked:
                marked = quarter
                first, last = shown.span.quarter_dates(quarter)
                yield f"=== QUARTER {quarter} of 4: {first} to {last} ==="
            yield f"## {labels[message.sender]} {'c.' if message.approximate else ''}{message.date}"
        yield f"s{index} {one_line(text)}"
