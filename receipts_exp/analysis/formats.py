"""Numbers as people read them."""

import json
from decimal import ROUND_HALF_UP, Decimal

from receipts_exp.analysis.intervals import Estimate
from receipts_exp.task import Metric

NONE = "–"


def dollars(usd: float | None) -> str:
    if usd is None:
        return NONE
    return f"${usd:,.2f}" if usd == 0 or usd >= 0.095 else f"${usd:.4f}" if usd >= 0.00005 else "<$0.0001"


def number(value: float, metric: Metric, sign: str = "") -> str:
    """With no unit."""
    scaled = Decimal(f"{100 * value if metric.percent else value:.9f}")  # or floats would round 46.5 down
    digits = 0 if metric.percent or abs(scaled) >= 100 else 1 if abs(scaled) >= 10 else 2
    rounded = scaled.quantize(Decimal(10) ** -digits, ROUND_HALF_UP)
    return f"{rounded:{sign if rounded else ''}z,f}"


def amount(value: float | None, metric: Metric) -> str:
    return NONE if value is None else number(value, metric) + ("%" if metric.percent else "")


def gap(value: float | None, metric: Metric) -> str:
    return NONE if value is None else number(value, metric, "+") + (" points" if metric.percent else "")


def span(low: float | None, high: float | None, metric: Metric, sign: str = "") -> str:
    if low is None or high is None:
        return NONE
    return (" to " if sign or metric.kind == "signed" else "–").join(
        number(end, metric, sign) for end in (low, high)
    )


def mean_cell(found: Estimate | None, metric: Metric, n: int | None = None) -> str:
    """The mean and its interval, and its n if that is not the row's."""
    if found is None or found.mean is None:
        return NONE
    notes = [span(found.low, found.high, metric)] if found.interval else []
    notes += [f"n={found.n}"] if found.n != n else []
    return amount(found.mean, metric) + (f" ({', '.join(notes)})" if notes else "")


def p_value(p: float | None) -> str:
    return NONE if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def setting(value: object) -> str:
    """As it would be typed."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
