"""The dataset card: a run's report, with all that a reader who has only the export needs besides."""

import datetime as dt
import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import yaml

from receipts_exp.analysis.comparison import changed_settings, compare_runs
from receipts_exp.analysis.differences import Difference, are_the_same
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.samples import CALL_METRICS
from receipts_exp.analysis.summary import Summary, values_of
from receipts_exp.errors import InputError
from receipts_exp.page import Block, Bullets, Heading, Point, Table, Text, sections
from receipts_exp.published import CREDIT
from receipts_exp.published.traces import SETTINGS_FILE, Exported
from receipts_exp.reports import formats
from receipts_exp.reports.answers import comparison_answer
from receipts_exp.reports.findings import by_pair
from receipts_exp.reports.formats import (
    NONE,
    amount,
    capitalised,
    counted,
    dollars,
    lowered,
    number,
    setting,
    short_names,
    span,
)
from receipts_exp.reports.origin import commands_of
from receipts_exp.reports.pages import report_page, unchanged
from receipts_exp.reports.render import to_markdown
from receipts_exp.reports.tables import metrics_of, without_repeats
from receipts_exp.reports.warnings import about_comparison
from receipts_exp.safe_text import printable_line
from receipts_exp.secrets import MASK
from receipts_exp.stats.scores import spread_of
from receipts_exp.store.folder import Sitting, read_sittings
from receipts_exp.store.records import IMPORTED, Call, Row, Settle
from receipts_exp.store.run import Run
from receipts_exp.task import Metric
from receipts_exp.version import __version__

_SIZES = ((10**3, "n<1K"), (10**4, "1K<n<10K"), (10**5, "10K<n<100K"), (10**6, "100K<n<1M"))
_SMALL_PRINT = "Limits and credit"
_OF_A_CALL: dict[str, tuple[Callable[[Settle], float | None], str]] = {
    "prompt tokens": (lambda settle: settle.prompt_tokens, ",.0f"),
    "completion tokens": (lambda settle: settle.completion_tokens, ",.0f"),
    "of them reasoning": (lambda settle: settle.reasoning_tokens, ",.0f"),
    "seconds": (lambda settle: settle.seconds, ",.1f"),
}
MOST_LISTED = 30
_SIZE = re.compile(r"(\d+) Lines")  # in our message and in the published one
_UNKNOWN = "not recorded"
_TASKS = {
    "poems": "Receipts eval",
    "beam": "BEAM",
    "locomo": "LoCoMo",
    "qa": "Questions about documents",
    "needles": "Context length",
}
_UNTESTED = ("", "", "")
_NAMES = {"gallery": "The letters of Robert Browning and Elizabeth Barrett", "sample": "The sample chat"}


def card_text(
    report: Report,
    homes: Mapping[Summary, str],
    exported: Mapping[Summary, Exported],
    against: Sequence[Report],
    *,
    no_text: bool,
) -> str:
    """`homes` gives each group's subfolder, which is empty or ends in a slash."""
    run, groups, poems = report.run, report.groups, list(homes)
    (_, *answer), parts = sections(report_page(report, "tables"))
    own = {part[0]: part for part in parts}
    differences, small_print = (own.pop(Heading(title), []) for title in ("Differences", _SMALL_PRINT))
    del own[Heading("How it was made")]
    page: list[Block] = [
        Heading(_title(report), 1),
        *_introduction(poems, groups),
        *answer,
        *(block for part in own.values() for block in part),
        *completed_calls_section(poems),
        *failures_section(poems),
        *sittings_section(run),
        *(block for other in against for block in against_section(report, other)),
        *differences,
        *metrics_section(groups),
        *(conversation_section(poems) if poems else ()),
        *reproducing_section(run, groups, exported),
        *_files(homes, no_text),
        Heading(_SMALL_PRINT),
        Bullets(
            [
                *(_limits(poems) if poems else ()),
                *(item for b in small_print if isinstance(b, Bullets) for item in b.items),
            ]
        ),
        *([] if not poems or any(CREDIT in each.group.credit for each in groups) else [Text(CREDIT)]),
    ]
    return f"---\n{_front_matter(report, homes)}---\n\n{to_markdown(page)}"


def _title(report: Report) -> str:
    tasks = " and ".join(dict.fromkeys(_TASKS.get(x.task.name, x.task.name) for x in report.groups))
    return f"{printable_line(tasks)}: {printable_line(report.run.name)}"


def _introduction(poems: Sequence[Summary], groups: Sequence[Summary]) -> Iterator[Block]:
    if not poems:
        yield Text(f"A run of receipts-exp. A group is the {groups[0].task.noun}s of one set of settings.")
        return
    yield Text(
        "Each Poem here is made of things that two people wrote to each other. A picker, which is a language "
        "model or a baseline, was shown their Conversation as numbered Snippets, and named some as the "
        "Poem's Lines, each with a Note on why. Code looked up the words, checked them and sorted them. "
        "A group is the Poems made with one set of settings."
    )
    rows = (row for each in groups for row in each.data.rows)
    if any("planted_found" in row.result.metrics for row in rows):
        yield Text(
            "Invented, model-written memories were planted in the Conversation. Nobody said the Lines that "
            "are marked invented.",
            "warning",
        )


def _limits(groups: Sequence[Summary]) -> Iterator[str]:
    fewest, most = (pick(each.attempted for each in groups) for pick in (min, max))
    size = counted(most, "Poem") if fewest == most else f"{fewest:,} to {most:,} Poems"
    conversations = counted(len({each.group.data for each in groups}), "Conversation")
    yield (
        f"A group has {size}, and the run has {conversations}. The intervals cover the chance in a picker's "
        "draws, not how it would do on other Conversations."
    )
    if any(each.data.calls and each.group.traits.get("conversation") == "gallery" for each in groups):
        yield "The letters have long been public, so a model may have seen them in training."


def _files(homes: Mapping[Summary, str], no_text: bool) -> Iterator[Block]:
    yield Heading("Files")
    of_poems = [
        "poems.jsonl: a row for each Poem, with its Lines.",
        f"traces/, {SETTINGS_FILE}: each Poem's attempts and last answer, in the published format.",
        *(f"{home} has these files for {each.short}." for each, home in homes.items() if home),
    ]
    yield Bullets(
        [
            "samples.jsonl: a row for each sample, with its metrics, grades and cost.",
            "metrics.csv, metrics.json: the means of each group.",
            "recipe.json: the prompts, rubrics, settings and versions, and a hash of the data.",
            "run/: every call, grade and rating. `receipts import` reads it.",
            *(of_poems if homes else ()),
        ]
    )
    if no_text:
        yield Text(f"{'Snippets and Notes are' if homes else 'All text is'} left out of these files.")


def _front_matter(report: Report, homes: Mapping[Summary, str]) -> str:
    """It names no licence: that is the author's to choose."""
    poems = sum(len(each.data.rows) for each in report.groups)
    in_english = all(each.group.traits.get("conversation") in ("gallery", "sample") for each in report.groups)
    # A config for each folder, since `datasets` refuses values in a column that the first file has all null.
    configs = [
        {
            "config_name": home.removesuffix("/") or "default",
            "data_files": [{"split": "train", "path": f"{home}poems.jsonl"}],
            **({"default": True} if place == 0 else {}),
        }
        for place, home in enumerate(sorted(dict.fromkeys(homes.values()), key=bool))
    ]
    if len(homes) < len(report.groups):
        files = [{"split": "train", "path": "samples.jsonl"}]
        configs.append({"config_name": "samples" if homes else "default", "data_files": files})
    fields = {
        **({"language": ["en"]} if in_english else {}),
        "task_categories": ["text-generation"],
        "tags": ["evaluation", "long-context", "receipts-exp"],
        "size_categories": [next((name for most, name in _SIZES if poems < most), "1M<n<10M")],
        "configs": configs,
    }
    text = yaml.safe_dump(fields, sort_keys=False)
    # Escaped, so that a reader that knows no front matter finds no HTML in a run's name.
    name = yaml.safe_dump(_title(report), default_style='"', width=10**6).strip().replace("<", r"\x3C")
    return f"pretty_name: {name}\n{text}"


def metrics_section(groups: Sequence[Summary]) -> Iterator[Block]:
    names = {each: name + each.marks for each, name in short_names(groups).items()}
    metrics = metrics_of(names)
    rows = [[metric.title, *(_spread(each, metric) for each in groups)] for metric in metrics]
    yield Heading("Each metric's spread and meaning")
    if rows := [row for row in rows if set(row[1:]) != {NONE}]:
        yield Table(("metric", *names.values()), rows)
        yield Text(
            f"Over completed {groups[0].task.noun}s: the mean ± the standard deviation (lowest to highest).",
            "aside",
        )
    own = "Added by this run's author, and not built in."
    metrics += CALL_METRICS if any(each.data.calls for each in groups) else ()
    known = {name: text for each in groups for name, text in each.definitions.items()}
    yield Bullets([f"{m.title} ({m.name}): {known.get(m.name, own)}" for m in metrics])


def _spread(summary: Summary, metric: Metric) -> str:
    values = list(values_of(summary.data.scored("completed"), metric).values())
    if len(set(values)) < 2:
        return amount(values[0], metric) + (" (all alike)" if len(values) > 1 else "") if values else NONE
    mean, deviation, *ends = spread_of(values)
    return f"{amount(mean, metric)} ± {number(deviation, metric)} ({span(ends[0], ends[1], metric)})"


def completed_calls_section(groups: Sequence[Summary]) -> Iterator[Block]:
    rows = []
    for each in groups:
        calls = (call for row in each.data.rows for call in poem_calls(each, row))
        if done := [call.settle for call in calls if call.settle and call.settle.outcome == "ok"]:
            cells = (_mean_and_range(list(map(figure, done)), form) for figure, form in _OF_A_CALL.values())
            rows.append([each.short + each.marks, f"{len(done):,}", *cells])
    if rows:
        yield Heading("What a completed call takes")
        yield Table(("group", "calls", *_OF_A_CALL), rows)
        yield Text("The mean (lowest–highest) over the calls that gave a Poem, as reported.", "aside")


def _mean_and_range(figures: Sequence[float | None], form: str) -> str:
    values = [value for value in figures if value is not None]
    if not values:
        return NONE
    mean, _, low, high = (format(value, form) for value in spread_of(values))
    notes = [f"{low}–{high}"] * (low != high) + [f"n={len(values)}"] * (len(values) < len(figures))
    return mean + (f" ({', '.join(notes)})" if notes else "")


def poem_calls(summary: Summary, row: Row) -> list[Call]:
    """The attempts at a Poem, in order: without a judge's calls, or requests that were turned away."""
    return [c for c in summary.data.calls_of(row) if c.reserve.stage == "poem" and not c.was_turned_away]


def wrong_size(message: str | None) -> int | None:
    return int(found[1]) if (found := _SIZE.search(message or "")) else None


def failures_section(groups: Sequence[Summary]) -> Iterator[Block]:
    points = [point for each in groups if (point := _about(each))]
    if points:
        yield from (Heading("What went wrong"), Bullets(points), *_truncation(groups))


def _about(summary: Summary) -> Point | None:
    calls = [call for row in summary.data.rows for call in poem_calls(summary, row)]
    outcomes = Counter(call.outcome for call in calls)
    failed = [row for row in summary.data.rows if row.result.status == "failed"]
    if not calls and not failed:
        return None
    name = summary.short + summary.marks
    bad = [f"{n:,} of {len(calls):,} {why}" for why, n in outcomes.most_common() if why != "ok"]
    text = f"{name}: {outcomes['ok']:,} of {counted(len(calls), 'call')} gave a Poem"
    details = [*_wrong_sizes(calls), *(_how_it_failed(summary, r) for r in failed[:MOST_LISTED])]
    if len(failed) > MOST_LISTED:
        details.append(f"{len(failed) - MOST_LISTED:,} more failed; poems.jsonl lists them all.")
    return Point(text + (f"; {', '.join(bad)}." if bad else "."), details)


def _wrong_sizes(calls: Sequence[Call]) -> Iterator[str]:
    errors = [call.settle.error for call in calls if call.settle and call.outcome == "wrong-size"]
    sizes = sorted(size for size in map(wrong_size, errors) if size is not None)
    if len(sizes) > MOST_LISTED:
        counts = (f"{size} Lines in {counted(count, 'call')}" for size, count in Counter(sizes).items())
        yield f"Wrong sizes: {', '.join(counts)}."
    elif sizes:
        yield f"Wrong sizes: {', '.join(map(str, sizes))} Lines."


def _how_it_failed(summary: Summary, row: Row) -> str:
    def ending(call: Call) -> str:
        outcome = call.outcome
        size = wrong_size(call.settle.error) if call.settle and outcome == "wrong-size" else None
        return outcome if size is None else f"{outcome} ({size} Lines)"

    endings = ", then ".join(map(ending, poem_calls(summary, row))) or row.result.reason
    return f"Poem {row.sample} ({row.result.facets.get('occasion', NONE)}) failed: {endings}."


def _truncation(groups: Sequence[Summary]) -> Iterator[Block]:
    rows = []
    for each in groups:
        attempts = {poem: sample.attempts for poem, sample in each.samples.items() if sample.attempts}
        cut = {poem: [call.outcome == "truncated" for call in own] for poem, own in attempts.items()}
        if not any(map(any, cut.values())):
            continue
        again = [f"Poem {poem} ({sum(own)} times)" for poem, own in cut.items() if sum(own) > 1]
        rows.append(
            [
                each.short + each.marks,
                _share([any(own) for own in cut.values()]),
                ", ".join(again[:MOST_LISTED] + ["…"] * (len(again) > MOST_LISTED)) or "none",
                _share([own[0] for own in cut.values()]),
                _share([after for own in cut.values() for before, after in pairwise(own) if before]),
            ]
        )
    if rows:
        yield Heading("How truncation clusters on Poems", 3)
        columns = "Poems ever truncated", "Poems truncated more than once", "first attempts truncated"
        yield Table(("group", *columns, "truncated again on the next attempt"), rows)
        yield Text(
            "If truncation struck calls at random, the last two columns would agree but for noise, which is "
            "large where the counts are small. They are not tested.",
            "aside",
        )


def _share(happened: Sequence[bool]) -> str:
    return (
        f"{sum(happened):,} of {len(happened):,} ({sum(happened) / len(happened):.0%})" if happened else NONE
    )


def sittings_section(run: Run) -> Iterator[Block]:
    calls = sorted(run.journal.calls.values(), key=lambda call: call.reserve.at)
    if not calls:
        return
    yield Heading("Sittings")
    if imported := [call for call in calls if call.reserve.process == IMPORTED]:
        timed = [call for call in imported if call.reserve.at > 10**6]  # a trace may have no start
        when = (
            f", which ran from {_time(timed[0].reserve.at)} to {_time(max(call.ended_at for call in timed))}"
            if timed
            else ""
        )
        yield Text(
            f"Traces record no sittings and no caps, so these are not known for the imported calls{when}."
        )
    rows, total = [], 0.0
    for sitting, own in _by_sitting(
        read_sittings(run.folder), [c for c in calls if c.reserve.process != IMPORTED]
    ):
        spend = math.fsum(call.usd for call in own)
        total += spend
        rows.append(
            [
                _time(sitting.started if sitting else own[0].reserve.at),
                dollars(sitting.cap) if sitting else _UNKNOWN,
                f"{sum(not call.was_turned_away for call in own):,}",
                dollars(spend),
                dollars(total),
                _ending(run, sitting),
            ]
        )
    if rows:
        yield Table(("began", "cap", "calls", "spend", "spend so far", "ended"), rows)
        yield Text(
            f"The calls were made in {counted(len(rows), 'sitting')}. Any that made none are left out. "
            "A cap covers the whole run, with what earlier sittings spent.",
            "aside",
        )


def _by_sitting(
    sittings: Sequence[Sitting], calls: Sequence[Call]
) -> list[tuple[Sitting | None, list[Call]]]:
    """Calls of no recorded sitting go by process; processes that overlap in time count as one sitting."""
    by_process = defaultdict(list)
    for call in calls:
        by_process[call.reserve.process].append(call)
    recorded: dict[str, tuple[Sitting, list[Call]]] = {}
    others: list[list[Call]] = []
    for own in by_process.values():
        if sitting := _sitting_of(own[0], sittings):
            recorded.setdefault(sitting.process, (sitting, []))[1].extend(own)
        elif others and own[0].reserve.at < max(call.ended_at for call in others[-1]):
            others[-1] += own
        else:
            others.append(own)
    found = [*recorded.values(), *((None, own) for own in others)]
    return sorted(found, key=lambda each: each[1][0].reserve.at)


def _sitting_of(call: Call, sittings: Sequence[Sitting]) -> Sitting | None:
    reserve = call.reserve
    launched = (
        each
        for each in reversed(sittings)
        if each.has_launcher
        and reserve.group in each.samples
        and each.started <= reserve.at <= (each.ended or math.inf)
    )
    return next((each for each in sittings if each.process == reserve.process), next(launched, None))


def _ending(run: Run, sitting: Sitting | None) -> str:
    if sitting is None:
        return _UNKNOWN
    if sitting.ended is None:
        return "still running" if run.folder.locks.is_alive(sitting.process) else "killed"
    return sitting.status


def _time(at: float) -> str:
    return f"{dt.datetime.fromtimestamp(at, dt.UTC):%Y-%m-%d %H:%M} UTC"


def against_section(report: Report, other: Report) -> Iterator[Block]:
    comparison = compare_runs([other, report])
    if not comparison.pairs:
        raise InputError(
            f"{other.run.name} and {report.run.name} have no like groups. Choose another --against."
        )
    theirs, ours = comparison.reports
    yield Heading(f"{ours.run.name} against {theirs.run.name}")
    yield Text(comparison_answer(comparison), "answer")
    yield Text(f"Spend: {dollars(ours.spend_usd)} against {dollars(theirs.spend_usd)}.")
    yield from (Text(text, "warning") for text in about_comparison(comparison))
    found = by_pair([each.reversed() for each in comparison.differences])
    for b, a in comparison.pairs:
        if not are_the_same(a, b):
            yield from _pair(a, b, found.get((a, b), []))


def _pair(a: Summary, b: Summary, found: Sequence[Difference]) -> Iterator[Block]:
    labels = dict.fromkeys(each.short + each.marks for each in (a, b))
    yield Heading(" against ".join(labels), 3)
    changes = (
        f"{key} is {setting(x)} against {setting(y)}" for key, (x, y) in changed_settings(a, b).items()
    )
    yield Text(f"Settings that differ: {'; '.join(changes) or lowered(unchanged(a, b))}.")
    rows = [
        [
            f"{capitalised(a.task.noun)}s completed",
            *(f"{x.data.count('completed'):,} of {x.attempted:,}" for x in (a, b)),
            *_UNTESTED,
        ],
        ["spend", dollars(a.calls.usd), dollars(b.calls.usd), *_UNTESTED],
        *(
            [f"calls {why}", _ended(a, why), _ended(b, why), *_UNTESTED]
            for why in a.calls.failed | b.calls.failed
        ),
    ]
    rows += [
        [
            each.metric.title + (", completed only" if each.over == "completed" else ""),
            *([amount(mean, each.metric) for mean in each.means] if each.means else [NONE, NONE]),
            formats.gap(each.contrast.difference, each.metric),
            formats.span(*each.interval, each.metric, "+"),
            each.verdict,
        ]
        for each in without_repeats(found)
    ]
    yield Table(("measure", a.run, b.run, "difference", "95% interval", "verdict"), rows)


def _ended(summary: Summary, outcome: str) -> str:
    if outcome == "wrong-size" and summary.group.traits.get("enforce_size") is False:
        return "not checked"
    return f"{summary.calls.outcomes.get(outcome, 0):,} of {summary.calls.calls:,}"


def conversation_section(groups: Sequence[Summary]) -> Iterator[Block]:
    yield Heading("The Conversation")
    for data in dict.fromkeys(each.group.data for each in groups):
        own = [each for each in groups if each.group.data == data]
        facts = {key: value for each in own for key, value in each.group.facts.items()}
        name = _NAMES.get(str(own[0].group.traits.get("conversation")), "A chat")
        yield Text(
            f"{name}: {facts['messages']:,} Messages from {facts['first_date']} to {facts['last_date']}, cut "
            f"into {facts['snippets']:,} Snippets{_by_sender(facts)}. A Snippet is a short Message or a "
            "sentence of a longer one, word for word."
        )
        pairs = {(each.group.facts["giver"], each.group.facts["recipient"]): None for each in own}
        whose = " or ".join(f"from {giver} to {recipient}" for giver, recipient in pairs)
        occasions = dict.fromkeys(name for each in own for name in each.group.facts["occasions"])
        yield Text(f"The Poems are {whose}, for these Occasions in turn: {', '.join(occasions)}.")
        yield Bullets([_shown(each, name) for each, name in short_names(own).items()])


def _by_sender(facts: Mapping[str, Any]) -> str:
    """Run folders of release 1.0 lack this figure, until their command is run again."""
    counts = sorted(facts.get("snippets_by_sender", {}).items(), key=lambda item: -item[1])
    shares = " and ".join(f"{count / facts['snippets']:.0%} {sender}'s" for sender, count in counts)
    return f", {shares}" if shares else ""


def _shown(summary: Summary, name: str) -> str:
    facts = summary.group.facts
    every, picker = facts["every_kth_day"], facts["picker"]
    text = (
        f"all {facts['messages']:,} Messages"
        if facts["messages_read"] == facts["messages"]
        else f"{facts['messages_read']:,} of the Messages"
    )
    if "first_date_read" in facts:
        text += f", from {facts['first_date_read']} to {facts['last_date_read']}"
    text += f": {facts['snippets_read']:,} Snippets"
    if every > 1:
        text += f", one day in {every} so as to fit the model's window"
    who = "was shown" if picker in ("model", None) else "used no language model, and picked from"
    return f"{name} {who} {text}."


def reproducing_section(
    run: Run, every: Sequence[Summary], groups: Mapping[Summary, Exported]
) -> Iterator[Block]:
    sittings = read_sittings(run.folder)
    typed, rest = commands_of(sittings, every, run.name)
    rest = [each for each in rest if each in groups]
    built = _built_commands({each: _words(run, each, groups[each]) for each in rest})
    commands = [*typed, *map(_command, built)]
    yield Heading("To reproduce it")
    yield from [Text("\n".join(commands), "verbatim")] if commands else ()
    remarks = [
        *dict.fromkeys(filter(None, map(_prices, groups.values()))),
        *_versions(run, every),
        f"This card was written by receipts-exp {__version__}.",
        *([f"Put your own value where {MASK} stands."] if any(MASK in each for each in commands) else []),
    ]
    if rest:
        remarks.append(
            f"No command was recorded for {', '.join(each.short for each in rest)}, so it is built "
            "from the settings that are known. Any other setting takes its default."
        )
    if run.journal.calls:
        remarks.append(
            f"A model's replies vary, so a new run repeats the design, not the very {every[0].task.noun}s."
        )
    if any(each.group.has_recipe for each in every):
        remarks.append(
            "To add to this run and pay only for what is new, type `receipts import FOLDER --name NAME`, and "
            "then `receipts resume NAME`. Neither needs the author's config files."
        )
    yield Text(" ".join(remarks))


def _words(run: Run, summary: Summary, exported: Exported) -> list[str]:
    config = run.folder.config(summary.group) if summary.data.calls else {}
    preset, model = config.get("choices", {}).get("model"), config.get("model", {})
    endpoint = {f"model.{key}": model[key] for key in ("base_url", "api_key_env") if key in model}
    words = [f"{key}={setting(value)}" for key, value in (exported.settings | endpoint).items()]
    words = [f"conversation.path={MASK}" if word == "conversation=file" else word for word in words]
    words += [f"study.metric={exported.study.metric}"] if exported.study.metric else []
    words += ["study.stop_early=true"] if exported.study.sequential else []
    return [*([f"model={preset}"] if preset else []), *words, f"poems={len(summary.data.rows)}"]


def _built_commands(words: Mapping[Summary, Sequence[str]]) -> Iterator[list[str]]:
    """Groups share a command if it has all of their settings, since a condition ignores those of others."""
    commands: dict[tuple[str, ...], list[Summary]] = {}
    for each in sorted(words, key=lambda each: -len(words[each])):
        home = next((known for known in commands if set(words[each]) <= set(known)), tuple(words[each]))
        commands.setdefault(home, []).append(each)
    for shared, own in commands.items():
        heads = dict.fromkeys(each.group.head for each in words if each in own)
        yield [*["-m"] * (len(heads) > 1), f"condition={','.join(heads)}", *shared]


def _command(arguments: Sequence[str]) -> str:
    return shlex.join(["receipts", "run", *arguments])


def _prices(exported: Exported) -> str | None:
    name, *rates = (exported.settings.get(f"model.{key}") for key in ("name", "price.input", "price.output"))
    if name is None or None in rates:
        return None
    return f"{name} was priced at {rates[0]} dollars for a million tokens in, and {rates[1]} out."


def _versions(run: Run, groups: Sequence[Summary]) -> list[str]:
    found = []
    for each in groups:
        config = run.folder.config(each.group)
        if version := config.get("package_version"):
            how = "Imported from traces and scored" if each.group.is_from_traces else "Run"
            commit = f", commit {config['git_commit']}" if config.get("git_commit") else ""
            found.append(f"{how} with receipts-exp {version}{commit}.")
    return list(dict.fromkeys(found))
