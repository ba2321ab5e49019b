"""When a run was made, and with which commands and prompts."""

import datetime as dt
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from receipts_exp.analysis.report import Report
from receipts_exp.analysis.summary import Summary
from receipts_exp.fingerprint import fingerprint
from receipts_exp.page import Block, Fold, Heading, Text
from receipts_exp.reports.commands import command_line
from receipts_exp.reports.formats import listed
from receipts_exp.secrets import MASK
from receipts_exp.store.folder import RunFolder, Sitting, own_command, read_sittings

_MOST_NAMED = 6


def origin_section(report: Report, *, with_texts: bool, is_for_owner: bool = False) -> Iterator[Block]:
    run, sittings = report.run, read_sittings(report.run.folder)
    times = [
        at for call in run.journal.calls.values() if (at := call.reserve.at) > 10**6
    ]  # a trace may have none
    times = times or [each.started for each in sittings[:1]]
    days = dict.fromkeys(
        f"{dt.datetime.fromtimestamp(pick(times), dt.UTC):%Y-%m-%d}" for pick in (min, max) if times
    )
    when = f"It was made {'on' if len(days) == 1 else 'from'} {' to '.join(days)}." if days else ""
    commands, rest = commands_of(sittings, report.groups, run.name, run.folder, is_for_owner=is_for_owner)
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
    said += served_sentences(report.groups)
    said += [f"Prompt: {listed(list(prompts), _MOST_NAMED)}."] if prompts else []
    said += [f"No command was recorded for {listed([x.short for x in rest], _MOST_NAMED)}."] if rest else []
    yield from (Heading("How it was made"), Text(" ".join(said)))
    if commands:
        yield Text("\n".join(commands), "verbatim")
    for name, texts in prompts.items() if with_texts else ():
        if parts := [
            x for key, text in texts.items() if text for x in (Text(f"{key}:"), Text(text, "verbatim"))
        ]:
            yield Fold(f"The prompt {name}", parts)


def served_sentences(groups: Sequence[Summary]) -> list[str]:
    """Which model the endpoint says answered, for each that was asked for."""
    served: dict[str, dict[str, None]] = {}
    for summary in groups:
        for call in summary.data.calls:
            if call.served_model:
                served.setdefault(call.reserve.model, {})[call.served_model] = None
    return [f"{name} was served as {listed(list(names), _MOST_NAMED)}." for name, names in served.items()]


def commands_of(
    sittings: Sequence[Sitting],
    groups: Sequence[Summary],
    name: str,
    folder: RunFolder | None = None,
    *,
    is_for_owner: bool = False,
) -> tuple[list[str], list[Summary]]:
    """For each group, the latest `run` that asked for most of it, with what any `resume` added.

    They lead to `folder`, where they pay for nothing again; without one, to a run of this name.
    Also gives the groups that no command was recorded for.
    """
    chosen, rest = set[tuple[int, ...]](), []
    for summary in groups:
        asked = {
            place: sitting.samples[summary.group.id]
            for place, sitting in enumerate(sittings)
            if summary.group.id in sitting.samples
        }
        runs = [place for place in asked if sittings[place].command == "run"]
        if not asked:
            rest.append(summary)
            continue
        largest = max(asked, key=asked.__getitem__)
        if not runs:
            chosen.add((largest,))
            continue
        run = max(reversed(runs), key=asked.__getitem__)
        # A `resume` would also reach the groups that came after it, so its words join those of the `run`.
        chosen.add((run, largest) if asked[largest] > asked[run] else (run,))

    def arguments_of(sitting: Sitting) -> tuple[str, ...]:
        own = own_command(folder, sitting) if folder and is_for_owner else None
        return own.arguments if own else sitting.arguments

    path = _path_to_show(folder, is_for_owner) if folder else None
    place = [f"name={name}"] if path is None else [f"name={name}", f"output_dir={path}"]
    cap = [f"cap={max(sitting.cap for sitting in sittings):.10g}"] if sittings else []
    lines = []
    for places in sorted(chosen, key=lambda places: (sittings[places[0]].command != "run", places)):
        sitting = sittings[places[0]]
        arguments = _joined([arguments_of(sittings[place]) for place in places])
        if sitting.command == "run":
            words = ["run", *arguments, *place, *cap]
        else:
            words = ["resume", path or name, *arguments, *cap]
        lines.append(command_line(words) if is_for_owner else shlex.join(["receipts", *words]))
    return list(dict.fromkeys(lines)), rest


def _joined(commands: Sequence[Sequence[str]]) -> list[str]:
    """The words of one command, with the settings of any later one in place of its own."""
    words = list(commands[0])
    for later in commands[1:]:
        settings = {word.partition("=")[0]: word for word in later if "=" in word or word == "-m"}
        words = [settings.pop(word.partition("=")[0], word) for word in words] + list(settings.values())
    return words


def _path_to_show(folder: RunFolder, is_for_owner: bool) -> str | None:
    """None if the run's name leads to its folder. Others see only a path below the current folder."""
    path = folder.path.resolve()
    if path == Path("runs", folder.name).resolve():
        return None
    if path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    return str(path) if is_for_owner else MASK
