"""Show a run as it goes: one live line on a terminal, plain lines elsewhere."""

import asyncio
import sys
import time
from collections import Counter

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from receipts_exp.analysis.formats import counted, dollars
from receipts_exp.cli.printing import say
from receipts_exp.runner.activity import Activity

_TICK = 0.1
_LINE_EVERY = 5.0
_CHARACTERS_PER_TOKEN = 4


def status_line(activity: Activity, noun: str, cap: float) -> str:
    parts = [f"{activity.done:,}/{counted(activity.total, noun)} done"]
    parts += [f"{count:,} {what}" for what in ("failed", "pending") if (count := getattr(activity, what))]
    parts.append(f"{counted(activity.in_flight, 'call')} in flight")
    parts.append(f"~{activity.characters // _CHARACTERS_PER_TOKEN:,} tokens streamed")
    held = f" + {dollars(activity.reserved)} reserved" if activity.reserved else ""
    parts.append(f"{dollars(activity.spent)} spent{held} of {dollars(cap)}")
    for why, count in Counter(why for why, _ in activity.waits.values()).items():
        ends = [until for reason, until in activity.waits.values() if reason == why and until]
        parts.append(
            f"{count} waiting for {why}" + (f" ({max(min(ends) - time.time(), 0):.0f} s)" if ends else "")
        )
    return ", ".join(parts)


async def show_progress(activity: Activity, noun: str, cap: float, *, live: bool) -> None:
    """Runs until it is cancelled, and then prints where things stand."""
    try:
        await (_live if live and sys.stderr.isatty() else _lines)(activity, noun, cap)
    finally:
        say(status_line(activity, noun, cap))


async def _live(activity: Activity, noun: str, cap: float) -> None:
    spinner = Spinner("dots")
    with Live(spinner, console=Console(stderr=True), auto_refresh=False, transient=True) as display:
        while True:
            spinner.update(text=Text(status_line(activity, noun, cap)))
            display.refresh()
            await asyncio.sleep(_TICK)


async def _lines(activity: Activity, noun: str, cap: float) -> None:
    """A line every few seconds, and at once when a kind of wait begins that the last lines did not show."""
    last = time.monotonic()
    told: set[str] = set()
    while True:
        await asyncio.sleep(_TICK)
        waits = {why for why, _ in activity.waits.values()}
        due = time.monotonic() - last >= _LINE_EVERY
        if due or waits - told:
            say(status_line(activity, noun, cap))
            last, told = time.monotonic(), waits if due else told | waits
