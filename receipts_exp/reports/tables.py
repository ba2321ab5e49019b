"""The tables of a report. Each takes groups of one task, by the name to show for them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from receipts_exp.analysis.calls import cached_share
from receipts_exp.analysis.choice import Choice, ranked
from receipts_exp.analysis.differences import Difference
from receipts_exp.analysis.samples import CALL_METRICS, TRUNCATION_RATE
from receipts_exp.analysis.summary import Summary, estimate_of, facet_values
from receipts_exp.page import BEST, Block, Table, Text
from receipts_exp.reports import formats
from receipts_exp.reports.formats import (
    NONE,
    amount,
    capitalised,
    dollars,
    gap,
    lowered,
    mean_cell,
    seconds,
    short_setting,
    span,
    swept,
)
from receipts_exp.store.records import Row
from receipts_exp.task import Metric, Over

Named = Mapping[Summary, str]
_BUDGET = Metric("budget_share", "budget used", "share", percent=True)
_WAIT = Metric("first_token_seconds", "seconds to first token", "count")


def ranked_blocks(groups: Sequence[Summary], metric: Metric, choice: Choice | None = None) -> Iterator[Block]:
    """For groups of one task, with what its figures mean and the settings that the groups share."""
    keys, is_one_run = swept(groups), len({each.run for each in groups}) == 1

    def name(each: Summary) -> str:
        words = f": {each.in_words}" if each.in_words and is_one_run else ""
        return (each.short if is_one_run else each.with_run) + words + each.marks

    columns: dict[str, Callable[[Summary], str]] = {"group": name}
    columns[metric.title] = lambda each: mean_cell(each.headline(metric), metric, len(each.data.scored()))
    if choice and choice.tests and metric.better:
        columns["verdict"] = lambda each: _standing(choice, each) + ", stopped" * choice.was_stopped(each)
    columns["completed"] = lambda each: f"{each.data.count('completed')} of {len(each.data.rows)}"
    if any(each.calls.calls for each in groups):
        if metric != TRUNCATION_RATE:
            columns["calls truncated"] = lambda each: amount(
                each.headline(TRUNCATION_RATE).mean, TRUNCATION_RATE
            )
        columns["$ per completed"] = lambda each: dollars(each.usd_per("completed"))
        columns["seconds per completed"] = lambda each: seconds(each.seconds_per_completed)
    yield Table(list(columns), [[cell(each) for cell in columns.values()] for each in ranked(groups, metric)])
    yield Text(f"{meanings(groups, [metric])} In brackets is the 95% interval.".strip(), "aside")
    if choice and len(groups) > 3:
        yield from _by_setting(choice, keys)

    shared = {key: value for each in groups for key, value in each.settings.items() if key not in keys}
    # The model comes first. What is unset, and lists such as the Occasions, are in the JSON report.
    words = [
        f"{key}={short_setting(shared[key])}"
        for key in sorted(shared, key=lambda key: key != "model")
        if shared[key] not in (None, {}) and not isinstance(shared[key], list)
    ]
    if words:
        yield Text(f"Settings: {', '.join(words)}.", "aside")


def meanings(groups: Iterable[Summary], metrics: Iterable[Metric]) -> str:
    known = {name: text for each in groups for name, text in each.definitions.items()}
    return " ".join(f"{capitalised(x.title)}: {lowered(known[x.name])}" for x in metrics if x.name in known)


def against_leader(choice: Choice, names: Mapping[Summary, str]) -> Iterator[Block]:
    metric = choice.metric
    rows = [
        [
            names[each.a] + each.a.marks,
            gap(each.contrast.difference, metric),
            span(*each.interval, metric, "+"),
            each.verdict + ", but another beats it" * (each.a in choice.ruled_out and not each.is_decided),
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
        is_by_signs = any(each.contrast.usually is not None for each in choice.against_leader)
        return "best so far" if choice.may_be_as_good else "usually best" if is_by_signs else "use"
    if choice.ties and group in (choice.leader, *choice.ties):
        return "about the same"
    return "may be as good" if group in choice.may_be_as_good else NONE


def _by_setting(choice: Choice, keys: Sequence[str]) -> Iterator[Block]:
    """Where several settings were swept, how each value of each did over the others."""
    metric, rows = choice.metric, []
    groups = [each for each in choice.groups if not each.group.ceiling and each.mean(metric) is not None]
    settings = {each: {next(iter(each.group.keys)): each.group.head, **each.settings} for each in groups}
    for key in [*choice.groups[0].group.keys][:1] + list(keys):
        having: dict[str, list[Summary]] = {}
        for each in groups:
            if key in settings[each]:
                having.setdefault(short_setting(settings[each][key]), []).append(each)
        for value, own in having.items() if 1 < len(having) < sum(map(len, having.values())) else ():
            means = choice.mean_of(own), own[0].mean(metric)
            left = f"{sum(each not in choice.ruled_out for each in own)} of {len(own)}"
            rows.append([f"{key}={value}", *(amount(mean, metric) for mean in means), left])
    if rows:
        yield Table(["setting", "mean of its groups", "its best group", "still in the running"], rows)


def metrics_of(groups: Named) -> list[Metric]:
    return list({metric.name: metric for each in groups for metric in each.task.metrics}.values())


def _table(groups: Named, columns: Mapping[str, Callable[[Summary], object]]) -> Table:
    rows = [
        [name + each.marks, *(str(cell(each)) for cell in columns.values())] for each, name in groups.items()
    ]
    return Table(["group", *columns], rows)


def scores(groups: Named, over: Over, metrics: Sequence[Metric]) -> Table:
    def cell(metric: Metric) -> Callable[[Summary], str]:
        return lambda each: mean_cell(
            each.estimates[over].get(metric.name), metric, len(each.data.scored(over))
        )

    def apart(status: str) -> Callable[[Summary], int]:
        return lambda each: each.data.count(status)

    columns: dict[str, Callable[[Summary], object]] = {"n": lambda each: len(each.data.scored(over))}
    if over == "all" and metrics[0].main:
        if noun := next(iter(groups)).task.cluster_noun:
            columns[f"{noun}s"] = lambda each: each.clusters
        columns["completed"] = apart("completed")
        for status in ("pending", "skipped", "unjudged"):
            if any(each.data.count(status) for each in groups):
                columns[status] = apart(status)
    return _table(groups, columns | {metric.title: cell(metric) for metric in metrics})


def call_scores(groups: Named) -> Table:
    def cell(metric: Metric) -> Callable[[Summary], str]:
        return lambda each: mean_cell(each.headline(metric), metric, len(each.data.scored()))

    return _table(groups, {metric.title: cell(metric) for metric in CALL_METRICS})


def breakdown(groups: Named, facet: str) -> Table:
    """Each group's first metric, for every value of the facet."""
    rows = []
    for each, name in groups.items():
        for value, own in sorted(facet_values(each.data.scored(), facet).items()):
            cells = (
                mean_cell(estimate_of(own, metric, each.task), metric, len(own))
                for metric in metrics_of(groups)
            )
            rows.append([value, name + each.marks, str(len(own)), *cells])
    rows.sort(key=lambda row: row[0])
    return Table([facet, "group", "n", *(metric.title for metric in metrics_of(groups))], rows)


def outcomes(groups: Named) -> Table:
    def count(outcome: str) -> Callable[[Summary], int]:
        return lambda each: each.calls.outcomes.get(outcome, 0)

    columns: dict[str, Callable[[Summary], object]] = {"calls": lambda each: each.calls.calls}
    columns |= {outcome: count(outcome) for outcome in outcomes_of(groups)}
    if any(each.calls.turned_away for each in groups):
        columns["turned away"] = lambda each: sum(each.calls.turned_away.values())
    columns["retry.times"] = lambda each: NONE if each.group.retry_times is None else each.group.retry_times
    return _table(groups, columns)


def outcomes_of(groups: Named) -> list[str]:
    return ["ok", *sorted({outcome for each in groups for outcome in each.calls.outcomes} - {"ok"})]


def tokens(groups: Named) -> Table:
    def total(kind: str) -> Callable[[Summary], str]:
        return lambda each: f"{each.calls.tokens[kind]:,}" if is_known(each, kind) else NONE

    def is_known(group: Summary, kind: str) -> bool:
        return any(getattr(call.settle, f"{kind}_tokens", None) is not None for call in group.data.calls)

    columns = {kind: total(kind) for kind in ("prompt", "cached", "completion", "reasoning")}
    columns["share cached"] = lambda each: (
        f"{cached_share(each.calls.tokens) or 0:.0%}" if is_known(each, "cached") else NONE
    )
    columns[_BUDGET.title] = lambda each: mean_cell(each.calls.budget_share, _BUDGET)
    columns[_WAIT.title] = lambda each: mean_cell(each.calls.first_token_seconds, _WAIT)
    return _table(groups, columns)


def tokens_left_out(groups: Named) -> list[Block]:
    counts = {name: sum(call.lacks_usage for call in each.data.calls) for each, name in groups.items()}
    which = ", ".join(f"{count:,} of {name}" for name, count in counts.items() if count)
    return (
        [Text(f"These totals leave out the calls that reported no usage: {which}.", "aside")] if which else []
    )


def costs(groups: Named) -> Table:
    def of_stage(stage: str) -> Callable[[Summary], str]:
        return lambda each: dollars(each.calls.usd_by_stage.get(stage, 0))

    stages = list(dict.fromkeys(stage for each in groups for stage in each.calls.usd_by_stage))
    columns: dict[str, Callable[[Summary], object]] = {"spend": lambda each: dollars(each.calls.usd)}
    columns |= {stage: of_stage(stage) for stage in stages if len(stages) > 1}
    columns["best estimate"] = lambda each: dollars(each.calls.best_estimate_usd)
    columns["calls without usage"] = lambda each: each.calls.estimated_calls
    columns[f"per completed {next(iter(groups)).task.noun}"] = lambda each: dollars(each.usd_per("completed"))
    return _table(groups, columns)


def without_repeats(found: Sequence[Difference]) -> list[Difference]:
    """Where neither group has a failure, a difference over completed samples repeats the one over all."""
    over_all = {(each.a, each.b, each.metric) for each in found if each.over == "all"}
    return [
        each
        for each in found
        if each.over == "all"
        or (each.a, each.b, each.metric) not in over_all
        or any(side.data.count("failed") for side in (each.a, each.b))
    ]


def contrasts(found: Sequence[Difference]) -> Table:
    """The differences of one pair of groups."""
    rows = [
        [
            each.metric.title + " (the question)" * each.primary,
            each.over,
            formats.gap(each.contrast.difference, each.metric),
            formats.span(*each.interval, each.metric, "+"),
            formats.p_value(each.contrast.p),
            formats.p_value(each.adjusted_p),
            each.verdict,
            "" if each.needed is None else f"{each.needed:,} each, {dollars(each.needed_usd)}",
        ]
        for each in without_repeats(found)
    ]
    needed = f"{found[0].a.task.noun}s to settle it"
    return Table(["metric", "over", "difference", "95% interval", "p", "adjusted p", "verdict", needed], rows)


def grids(groups: Mapping[Summary, str], facet: str) -> Iterator[Block]:
    """One grid for each set of groups on the same data, since only those can be ranked."""
    metric = next(iter(groups)).task.metrics[0]
    for data in dict.fromkeys(each.group.data for each in groups):
        own = {each: name for each, name in groups.items() if each.group.data == data}
        parts = {each: facet_values(each.data.scored(), facet) for each in own}
        values = sorted({value for found in parts.values() for value in found})
        if values:
            rows = [
                _grid_row(value, {each: parts[each].get(value, []) for each in own}, metric)
                for value in values
            ]
            yield Table([facet, "n", *(name + each.marks for each, name in own.items())], rows)
    text = f"Mean {metric.title}, with its 95% interval where there are samples enough."
    if len(groups) > 1 and metric.better:
        text += f" {BEST} marks the best mean of a row; its lead is not tested, and may be noise."
        if apart := [name for each, name in groups.items() if not _competes(each)]:
            text += f" A ceiling or an unfinished group is never marked: {', '.join(apart)}."
    yield Text(text, "aside")


def _competes(summary: Summary) -> bool:
    return not summary.group.ceiling and not summary.data.count("pending")


def _grid_row(value: str, samples: Mapping[Summary, Sequence[Row]], metric: Metric) -> list[str]:
    found = {each: estimate_of(rows, metric, each.task) for each, rows in samples.items()}
    means = {each: round(e.mean, 9) for each, e in found.items() if e.mean is not None and _competes(each)}
    has_best = metric.better is not None and len(set(means.values())) > 1
    best = (min if metric.better == "lower" else max)(means.values()) if has_best else None
    most = max(estimate.n for estimate in found.values())
    cells = (
        mean_cell(estimate, metric, most) + (f" {BEST}" if has_best and means.get(each) == best else "")
        for each, estimate in found.items()
    )
    return [value, str(most), *cells]
