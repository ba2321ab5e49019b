"""Reports as JSON. Later releases keep these keys."""

from collections.abc import Mapping
from typing import Any

from receipts_exp.analysis.calls import cached_share
from receipts_exp.analysis.comparison import Comparison, changed_settings
from receipts_exp.analysis.report import Report
from receipts_exp.analysis.reviews import judged, preferences
from receipts_exp.analysis.summary import Summary
from receipts_exp.reports import warnings
from receipts_exp.reports.answers import answers, comparison_answer
from receipts_exp.reports.ladders import context_lengths


def report_json(report: Report) -> dict[str, Any]:
    return {"answer": " ".join(answers(report)), **run_json(report)}


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    return {"answer": comparison_answer(comparison), **runs_json(comparison)}


def run_json(report: Report) -> dict[str, Any]:
    return {
        "name": report.run.name,
        "spend_usd": report.spend_usd,
        "best_estimate_usd": report.best_estimate_usd,
        "study": {
            "metric": report.question(report.groups[0]).name if report.groups else None,
            "stop_early": report.sequential,
            **({} if (margin := report.run.folder.study.margin) is None else {"margin": margin}),
        },
        "choices": [each.as_json() for each in report.choices],
        **({"context_lengths": context_lengths(report)} if report.climbs else {}),
        "in_flight_usd": report.run.in_flight_usd,
        "groups": list(map(group_json, report.groups)),
        "differences": [each.as_json() for each in report.differences],
        "judges": [each.as_json() for each in judged(report.run)],
        "ratings": [each.as_json() for each in preferences(report.run)],
        "warnings": warnings.about_run(report),
        "caveats": list(dict.fromkeys(text for each in report.groups for text in each.task.caveats)),
        "credits": list(dict.fromkeys(each.group.credit for each in report.groups if each.group.credit)),
    }


def runs_json(comparison: Comparison) -> dict[str, Any]:
    return {
        "runs": [run_json(report) for report in comparison.reports],
        "differences": [each.as_json() for each in comparison.differences],
        "settings": [
            {"a": a.name, "b": b.name, "changed": changed_settings(a, b)} for a, b in comparison.pairs
        ],
        "warnings": warnings.about_comparison(comparison),
    }


def group_json(each: Summary) -> dict[str, Any]:
    group, calls, count = each.group, each.calls, each.data.count
    sides = {"metrics": each.estimates["all"], "completed_only": each.estimates["completed"]}
    per_call = {
        "first_attempt_success_rate": calls.first_attempt_success,
        "first_token_seconds": calls.first_token_seconds,
        "budget_share": calls.budget_share,
    }
    return {
        "id": group.id,
        "label": group.label,
        "name": each.short,
        **group.keys,
        "task": each.task.name,
        "attempted": each.attempted,
        **each.data.counts(),
        **({f"{each.task.cluster_noun}s": each.clusters} if each.task.cluster_noun else {}),
        "finished": not count("pending"),
        "calls": calls.calls,
        "failed_calls": calls.failed,
        "turned_away_calls": calls.turned_away,
        "tokens": calls.tokens,
        "cached_share": cached_share(calls.tokens),
        "cost_usd": calls.usd,
        "best_estimate_usd": calls.best_estimate_usd,
        "cost_by_stage_usd": calls.usd_by_stage,
        "cost_per_completed_usd": each.usd_per("completed"),
        "seconds_per_completed": each.seconds_per_completed,
        "held_back": len(each.data.held_back),
        "retry_times": group.retry_times,
        "redone": each.redone,
        "prompt_cut": bool(each.cut_calls),
        **{name: found.mean for name, found in per_call.items()},
        **each.view.figures(each.shown(each.short)),
        **{side: {name: e.mean for name, e in found.items()} for side, found in sides.items()},
        "intervals": {
            side: {name: e.interval for name, e in found.items()}
            for side, found in {**sides, "calls": per_call}.items()
        },
        "n": {
            side: {name: e.n for name, e in found.items()}
            for side, found in {**sides, "calls": per_call}.items()
        },
        "settings": group.traits,
        "imported": group.imported,
        "hosts": each.data.hosts,
        "served_models": list(
            dict.fromkeys(name for names in each.data.served_models.values() for name in names)
        ),
        "notes": list(group.notes),
        "warnings": list(warnings.about_group(each)),
    }


def flat_figures(figures: Mapping[str, Any]) -> dict[str, Any]:
    """A group's means beside its totals. A mean that has a total's name gets `_per_sample`."""
    return {
        **figures,
        **{f"{n}_per_sample" if n in figures else n: mean for n, mean in figures["metrics"].items()},
    }
