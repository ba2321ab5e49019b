"""Numbers, settings and groups as people read them."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Decimal

from receipts_exp.analysis.summary import Summary
from receipts_exp.stats.intervals import Estimate
from receipts_exp.store import names
from receipts_exp.task import Metric

NONE = "–"
setting, short_setting = names.setting, names.short_setting


def dollars(usd: float | None) -> str:
    if usd is None or math.isinf(usd):
        return NONE if usd is None else "unknown"
    return f"${usd:,.2f}" if usd == 0 or usd >= 0.095 else f"${usd:.4f}" if usd >= 0.00005 else "<$0.0001"


def seconds(value: float | None) -> str:
    return NONE if value is None else f"{value:,.{0 if value >= 9.95 or not value else 1}f}"


def number(value: float, metric: Metric, sign: str = "") -> str:
    """The value rounded for reading, without its unit."""
    scaled = Decimal(f"{100 * value if metric.percent else value:.9f}")  # or floats would round 46.5 down
    digits = 0 if metric.percent or abs(scaled) >= 100 else 1 if abs(scaled) >= 10 else 2
    digits = 4 if metric.unit == "$" and 0 < abs(scaled) < 0.095 else digits
    rounded = scaled.quantize(Decimal(10) ** -digits, ROUND_HALF_UP)
    return f"{rounded:{sign if rounded else ''}z,f}"


def amount(value: float | None, metric: Metric) -> str:
    if value is None:
        return NONE
    if metric.unit == "$":
        return dollars(value)
    return number(value, metric) + ("%" if metric.percent else f" {metric.unit}" if metric.unit else "")


def gap(value: float | None, metric: Metric, *, unit: bool = True) -> str:
    name = " points" if metric.percent else {"$": " dollars", "s": " s", None: ""}[metric.unit]
    return NONE if value is None else number(value, metric, "+") + name * unit


def size(value: float | None, metric: Metric) -> str:
    """A difference without its sign."""
    return gap(value, metric).lstrip("+-")


def span(low: float | None, high: float | None, metric: Metric, sign: str = "") -> str:
    if low is None or high is None:
        return NONE
    return (" to " if sign or metric.kind == "signed" else "–").join(
        number(end, metric, sign) for end in (low, high)
    )


def mean_cell(found: Estimate | None, metric: Metric, n: int | None = None) -> str:
    """The mean and its interval. The count is added if it differs from `n`, the row's own count."""
    if found is None or found.mean is None:
        return NONE
    notes = [span(found.low, found.high, metric)] if found.interval else []
    notes += [f"n={found.n}"] if found.n != n else []
    return amount(found.mean, metric) + (f" ({', '.join(notes)})" if notes else "")


def p_value(p: float | None) -> str:
    return NONE if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def lowered(text: str) -> str:
    return text[:1].lower() + text[1:]


def listed(items: Sequence[str], most: int, last_word: str = "and") -> str:
    """`a, b and c`, with at most so many of them."""
    *firsts, last = [*items[: most - 1], f"{len(items) - most + 1} more"] if len(items) > most else items
    return f"{', '.join(firsts)} {last_word} {last}" if firsts else last


def swept(groups: Iterable[Summary]) -> list[str]:
    return names.swept(each.group for each in groups)


def short_names(groups: Iterable[Summary]) -> dict[Summary, str]:
    return {each: each.short for each in groups}
