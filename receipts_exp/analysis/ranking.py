"""The first table of a page: groups ranked on the run's question, and the settings that they ran with."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean

from receipts_exp.analysis.call_metrics import TRUNCATION_RATE
from receipts_exp.analysis.choice import Choice, ranked
from receipts_exp.analysis.formats import NONE, amount, dollars, gap, mean_cell, seconds, short_setting, span
from receipts_exp.analysis.naming import has_own_label, settings_of, swept
from receipts_exp.analysis.summary import Summary
from receipts_exp.page import Block, Table, Text
from receipts_exp.task import Metric


def ranked_blocks(groups: Sequence[Summary], metric: Metric, choice: Choice | None = None) -> Iterator[Block]:
    """For groups of one task. A setting that differs among them gets a column; the others follow."""
    keys, first = swept(groups), groups[0]

    def setting(key: str) -> Callable[[Summary], str]:
        return lambda each: short_setting(settings_of(each)[key]) if key in settings_of(each) else NONE

    columns: dict[str, Callable[[Summary], str]] = {}
    if len({each.run for each in groups}) > 1:
        columns["run"] = lambda each: each.run
    columns[next(iter(first.group.keys))] = lambda each: each.group.head + each.marks
    columns |= {key: setting(key) for key in keys}
    told_apart = {tuple(cell(each) for cell in columns.values()) for each in groups}
    if len(told_apart) < len(groups) or any(map(has_own_label, groups)):
        columns = {"label": lambda each: each.group.label, **columns}
    columns[metric.title] = lambda each: mean_cell(each.headline(metric), metric, len(each.data.scored()))
    if choice and choice.tests and metric.better:
        columns["verdict"] = lambda each: _standing(choice, each) + ", stopped" * choice.was_stopped(each)
    columns["completed"] = lambda each: f"{each.data.count('completed')} of {len(each.data.rows)}"
    if any(each.calls.calls for each in groups):
        if metric != TRUNCATION_RATE:
            columns["truncated"] = lambda each: amount(each.headline(TRUNCATION_RATE).mean, TRUNCATION_RATE)
        columns["$ per completed"] = lambda each: dollars(each.usd_per("completed"))
        columns["seconds per completed"] = lambda each: seconds(each.seconds_per_completed)
    yield Table(list(columns), [[cell(each) for cell in columns.values()] for each in ranked(groups, metric)])
    if choice and len(groups) > 3:
        yield from _by_setting(choice, keys)

    shared = {key: value for each in groups for key, value in settings_of(each).items() if key not in keys}
    # The model comes first. What is unset, and lists such as the Occasions, are in the JSON report.
    words = [
        f"{key}={short_setting(shared[key])}"
        for key in sorted(shared, key=lambda key: key != "model")
        if shared[key] not in (None, {}) and not isinstance(shared[key], list)
    ]
    if words:
        yield Text(f"Settings: {', '.join(words)}.", "aside")


def against_leader(choice: Choice, names: Mapping[Summary, str]) -> Iterator[Block]:
    metric = choice.metric
    rows = [
        [
            names[each.a] + each.a.marks,
            gap(each.contrast.difference, metric),
            span(each.contrast.low, each.contrast.high, metric, "+"),
            each.verdict + ", but another beats it" * (each.a in choice.ruled_out and not each.significant),
        ]
        for each in choice.against_leader
    ]
    if choice.leader and rows:
        yield Table(
            ["group", f"{metric.title}, minus {names[choice.leader]}", "95% interval", "verdict"], rows
        )


def _standing(choice: Choice, group: Summary) -> str:
    if group in choice.ruled_out:
        return "ruled out"
    if group is choice.pick:
        return "best so far" if choice.may_be_as_good else "use"
    if choice.ties and group in (choice.leader, *choice.ties):
        return "about the same"
    return "may be as good" if group in choice.may_be_as_good else NONE


def _by_setting(choice: Choice, keys: Sequence[str]) -> Iterator[Block]:
    """Where several settings were swept, how each value of each did over the others."""
    metric, rows = choice.metric, []
    groups = [each for each in choice.groups if not each.group.ceiling and each.mean(metric) is not None]
    settings = {each: {next(iter(each.group.keys)): each.group.head, **settings_of(each)} for each in groups}
    for key in [*choice.groups[0].group.keys][:1] + list(keys):
        having: dict[str, list[Summary]] = {}
        for each in groups:
            if key in settings[each]:
                having.setdefault(short_setting(settings[each][key]), []).append(each)
        for value, own in having.items() if 1 < len(having) < sum(map(len, having.values())) else ():
            means = [each.mean(metric) or 0 for each in own]
            left = f"{sum(each not in choice.ruled_out for each in own)} of {len(own)}"
            rows.append([f"{key}={value}", amount(fmean(means), metric), amount(means[0], metric), left])
    if rows:
        yield Table(["setting", "mean of its groups", "its best group", "still in the running"], rows)
