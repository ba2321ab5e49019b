"""What a part yields, tables of figures and targets, and how they are printed."""

import os
import platform
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import ge, le, lt
from pathlib import Path
from typing import Literal

_RELATIONS = {"at most": le, "under": lt, "at least": ge}


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | float]]


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    relation: Literal["at most", "under", "at least"]
    limit: float

    @property
    def met(self) -> bool:
        return bool(_RELATIONS[self.relation](self.value, self.limit))


Findings = Iterator[Table | Target]


def verdicts(targets: Sequence[Target]) -> Table:
    rows = [
        (each.name, each.value, f"{each.relation} {each.limit:g}", "met" if each.met else "MISSED")
        for each in targets
    ]
    return Table("Targets", ("figure", "measured", "target", "verdict"), rows)


def markdown(table: Table) -> str:
    rows = [table.columns, ["---"] * len(table.columns), *table.rows]
    return f"**{table.title}**\n\n" + "".join(f"| {' | '.join(map(_cell, row))} |\n" for row in rows)


def machine() -> str:
    """What the figures were measured on."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}. Load average at the start: {os.getloadavg()[0]:.2f}."
    )


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{3 if abs(value) < 1 else 2}f}"
