"""A ladder's own parts of a page: where in the prompt facts were found, and which were missed."""

from collections.abc import Mapping, Sequence
from itertools import islice
from types import MappingProxyType
from typing import Any

from receipts_exp.page import LEFT_OUT, Block, Fold, Shown, Table, Text, View
from receipts_exp.task import Result

_DEPTHS = 5
_MOST_MISSES = 200


class NeedlesView(View):
    definitions = MappingProxyType({"score": "The share of a prompt's questions that got the right name."})
    count_key = "needles.samples"

    def title(self, sample: str, result: Result) -> str:
        asked = _asked([result])
        return f"Prompt {sample}" + f": {sum(x['right'] for x in asked)} of {len(asked)} found" * bool(asked)

    def sample(self, result: Result) -> list[Block]:
        rows = [[*_cells(each), "right" if each["right"] else "wrong"] for each in _asked([result])]
        return [Table(("depth", "fact", "question", "answer", "grade"), rows)] if rows else []

    def frames(self, result: Result) -> dict[str, list[dict[str, Any]]]:
        return {"facts": list(map(dict, _asked([result])))}

    def sections(self, groups: Sequence[Shown]) -> list[Block]:
        """For the groups of one ladder."""
        lengths = [(f"{int(group.keys['length']):,}", _asked(group.completed)) for group in groups]
        rows, shades = [], []
        for length, asked in lengths:
            parts = [
                [x["right"] for x in asked if min(int(x["depth"] * _DEPTHS), _DEPTHS - 1) == n]
                for n in range(_DEPTHS)
            ]
            rows.append([length, *(f"{sum(part)} of {len(part)}" if part else "" for part in parts)])
            shades.append([None, *(sum(part) / len(part) if part else None for part in parts)])
        depths = (f"{n / _DEPTHS:.0%}–{(n + 1) / _DEPTHS:.0%}" for n in range(_DEPTHS))
        misses = [[length, *_cells(each)] for length, asked in lengths for each in asked if not each["right"]]
        listed = Table(("tokens", "depth", "fact", "question", "answer"), list(islice(misses, _MOST_MISSES)))
        cut = f"; the first {_MOST_MISSES} are listed" * (len(misses) > _MOST_MISSES)
        return [
            Text(
                "Facts found, by the prompt's length and by how far into it they lay. Nothing was bought for "
                "an empty cell."
            ),
            Table(("tokens", *depths), rows, shades),
            *([Fold(f"Misses: {len(misses):,}{cut}", [listed])] if misses else []),
        ]


def _asked(results: Sequence[Result]) -> list[Mapping[str, Any]]:
    return [each for result in results for each in result.detail.get("asked", ())]


def _cells(each: Mapping[str, Any]) -> list[str]:
    return [
        f"{each['depth']:.0%}",
        *(each.get(key, LEFT_OUT) or "(none)" for key in ("fact", "question", "answer")),
    ]
