"""When a run was made, and with which commands and prompts."""

import datetime as dt
import shlex
from collections.abc import Iterator, Sequence

from receipts_exp.analysis.report import Report
from receipts_exp.analysis.summary import Summary
from receipts_exp.fingerprint import fingerprint
from receipts_exp.page import Block, Fold, Heading, Text
from receipts_exp.reports.formats import listed
from receipts_exp.store.folder import Sitting, read_sittings

_MOST_NAMED = 6


def origin_section(report: Report, *, with_texts: bool) -> Iterator[Block]:
    run, sittings = report.run, read_sittings(report.run.folder)
    times = [
        at for call in run.journal.calls.values() if (at := call.reserve.at) > 10**6
    ]  # a trace may have none
    times = times or [each.started for each in sittings[:1]]
    days = dict.fromkeys(
        f"{dt.datetime.fromtimestamp(pick(times), dt.UTC):%Y-%m-%d}" for pick in (min, max) if times
    )
    when = f"It was made {'on' if len(days) == 1 else 'from'} {' to '.join(days)}." if days else ""
    commands, rest = commands_of(sittings, report.groups, run.name)
    prompts = {}
    for each in (each for each in report.groups if each.data.calls):
        texts = run.folder.config(each.group).get("prompt")
        texts = (
            {key: text for key, text in texts.items() if isinstance(text, str)}
            if isinstance(texts, dict)
            else {}
        )
        name = texts.pop("name", each.group.traits.get("prompt", "not recorded"))
        prompts[f"{name} (version {fingerprint(texts)[:6]})" if texts else str(name)] = texts
    said = [when or "Its date was not recorded."]
    said += [f"Prompt: {listed(list(prompts), _MOST_NAMED)}."] if prompts else []
    said += [f"No command was recorded for {listed([x.short for x in rest], _MOST_NAMED)}."] if rest else []
    yield from (Heading("How it was made"), Text(" ".join(said)))
    if commands:
        yield Text("\n".join(map(shlex.join, commands)), "verbatim")
    for name, texts in prompts.items() if with_texts else ():
        if parts := [
            x for key, text in texts.items() if text for x in (Text(f"{key}:"), Text(text, "verbatim"))
        ]:
            yield Fold(f"The prompt {name}", parts)


def commands_of(
    sittings: Sequence[Sitting], groups: Sequence[Summary], name: str
) -> tuple[list[tuple[str, ...]], list[Summary]]:
    """For each group, the latest `run` that asked for most of it, and any `resume` that asked for more.

    Also gives the groups that no command was recorded for.
    """
    chosen, rest = set(), []
    for each in groups:
        asked = {i: x.samples[each.group.id] for i, x in enumerate(sittings) if each.group.id in x.samples}
        runs = [(count, i) for i, count in asked.items() if sittings[i].command == "run"]
        chosen |= {max(runs)[1]} if runs else set()
        if asked and max(asked.values()) > max(runs, default=(0,))[0]:
            chosen.add(max(asked, key=asked.__getitem__))
        rest += [] if asked else [each]
    own = [sittings[index] for index in sorted(chosen)]
    named = [f"name={name}"] * any(each.command == "resume" for each in own)
    lines = (
        ("receipts", "run", *x.arguments, *named)
        if x.command == "run"
        else ("receipts", "resume", name, *x.arguments)
        for x in own
    )
    return list(dict.fromkeys(lines)), rest
