"""`receipts plan`."""

import argparse
import json
from dataclasses import asdict
from typing import Any

from receipts_exp.analysis.formats import dollars
from receipts_exp.analysis.render.terminal import print_page
from receipts_exp.cli.collect import Collected, collect
from receipts_exp.errors import InputError
from receipts_exp.inert import printable
from receipts_exp.page import Block, Heading, Table, Text
from receipts_exp.runner.forecast import Forecast, first_request, forecast
from receipts_exp.runner.ledger import History

_SUMMED = ("samples_left", "calls_left", "calls_at_most", "prompt_tokens", "expected_usd", "worst_usd")


def plan(args: argparse.Namespace) -> None:
    collected = collect(args)
    if collected is None:
        return
    if args.prompt:
        request = next(filter(None, map(first_request, collected.jobs)), None)
        if request is None:
            raise InputError(
                "These settings call no model, so there is no prompt. Try condition=full picker=model."
            )
        print(printable("\n\n".join(filter(None, (request.system, request.prefix + request.tail)))))
        return
    history = History(collected.folder)
    forecasts = forecast(collected.jobs, history)
    total: dict[str, Any] = {key: sum(getattr(each, key) for each in forecasts) for key in _SUMMED}
    total["largest_prompt_tokens"] = max(each.largest_prompt_tokens for each in forecasts)
    if args.format == "json":
        named = zip(collected.entries, forecasts, strict=True)
        groups = [{"id": entry.group.id, "label": entry.group.label, **asdict(each)} for entry, each in named]
        money = {"cap_usd": collected.cap, "spend_usd": history.committed_usd}
        print(json.dumps({"name": collected.place.name, **money, **total, "groups": groups}, indent=2))
    else:
        print_page(_page(collected, forecasts, Forecast(**total), history.committed_usd))


def _page(collected: Collected, forecasts: list[Forecast], total: Forecast, spent: float) -> list[Block]:
    def row(label: str, each: Forecast, basis: str) -> list[str]:
        per_call = f"{each.largest_prompt_tokens:,}"
        calls = f"{each.calls_left:,} (at most {each.calls_at_most:,})" if each.calls_left else "0"
        money = dollars(each.expected_usd), dollars(each.worst_usd)
        return [label, per_call, f"{each.prompt_tokens:,}", calls, *money, basis if each.calls_left else ""]

    rows = [
        row(
            entry.group.label + "".join(f" ({m})" for m in entry.group.marks),
            each,
            "history" if each.from_history else "guess",
        )
        for entry, each in zip(collected.entries, forecasts, strict=True)
    ]
    columns = (
        "group",
        "largest prompt",
        "prompt tokens",
        "calls left",
        "expected",
        "worst case",
        "basis",
    )
    left = max(collected.cap - spent, 0)
    if total.worst_usd <= left:
        verdict = "Even the worst case fits."
    elif max(each.largest_usd for each in forecasts) > left:
        verdict = (
            "That is too little for a call that must reserve "
            f"{dollars(max(f.largest_usd for f in forecasts))}."
        )
    elif total.expected_usd <= left:
        verdict = (
            "The expected cost fits. The worst case does not: the run would then stop "
            "at the cap, and can resume."
        )
    else:
        verdict = "The expected cost does not fit: the run is likely to stop at the cap, and can resume."
    return [
        Heading(f"Plan for {collected.place.name}", 1),
        Table(columns, [*rows, row("in all", total, "")]),
        Text(f"Cap {dollars(collected.cap)}, spent {dollars(spent)}, left {dollars(left)}. {verdict}"),
        Text(
            "The worst case uses every attempt and the whole budget, and a token for each byte of a prompt "
            "until the endpoint has counted it. A guess follows the `guess` settings.",
            "aside",
        ),
    ]
