"""A forecast: what a recorded run would have cost, had the provider's cache served its prompts."""

from pathlib import Path

import yaml

from benchmarks.measure import ROOT
from benchmarks.tables import Table
from receipts_exp.analysis.calls import best_estimates, completion_tokens
from receipts_exp.price import MILLION
from receipts_exp.store.folder import RunFolder
from receipts_exp.store.run import read_run


def forecast(path: Path) -> Table:
    """Each group's first call pays in full, and every later one the cached price for its whole prompt."""
    cached = yaml.safe_load((ROOT / "conf" / "model" / "beam.yaml").read_bytes())["price"]["cached"]
    dollars: dict[str, tuple[float, ...]] = {}
    for data in read_run(RunFolder(path)).groups:
        best, saved = best_estimates(data.calls), 0.0
        for call in data.calls[1:]:
            reserve = call.reserve
            prompt_usd = best[reserve.call] - (completion_tokens(call) or 0) * reserve.output_rate
            saved += prompt_usd * (1 - cached / MILLION / reserve.input_rate)
        estimate = sum(best.values())
        if data.calls:
            dollars[data.group.label] = sum(call.usd for call in data.calls), estimate, estimate - saved
    dollars["in all"] = tuple(map(sum, zip(*dollars.values(), strict=True)))
    return Table(
        f"A forecast, not a measurement: cached prompt tokens at ${cached:g} per million",
        ("group", "recorded", "best estimate", "with the cache"),
        [(label, *(f"${usd:.2f}" for usd in each)) for label, each in dollars.items()],
    )
