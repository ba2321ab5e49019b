"""Find the calls whose prompt the endpoint cut short without an error, as Ollama does.

Our estimate of a prompt's tokens can be far from an endpoint's count, so alone it shows only a gross cut.
The endpoint's own counts show more, in two ways:

- It counts far fewer tokens for each estimated one than it did for any shorter prompt.
- Its count is exactly the same for the longest prompts, and too low for them.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

from receipts_exp.store.records import Call

_TEMPLATE = 256
"""Tokens that a chat template may add, which are taken off the count of a shorter prompt."""
_SHORTEST_REFERENCE, _GOOD_REFERENCE = 900, 3500
_SHORTER = 0.8
_FAR_FEWER = 0.8
_SMALLEST_WINDOW = 1024
_FEWEST_ALIKE = 5
_CLEAR_GAP = 8
"""Prompts whose estimates differ by this many tokens have different counts."""


class _Size(NamedTuple):
    estimate: int
    reported: int
    call: Call


def cut_calls(calls: Iterable[Call]) -> set[str]:
    """The ids of the calls whose prompt was cut."""
    found, by_model = set(), defaultdict(list)
    for call in calls:
        reserve, settle = call.reserve, call.settle
        if settle and settle.prompt_cut:
            found.add(reserve.call)
        if settle and settle.prompt_tokens and reserve.prompt_estimate >= _SHORTEST_REFERENCE:
            by_model[reserve.stage, reserve.model, settle.model].append(
                _Size(reserve.prompt_estimate, settle.prompt_tokens, call)
            )
    for sizes in by_model.values():
        sizes.sort(key=lambda size: size.estimate)
        whole = _followed_their_tails(sizes)
        found -= whole
        reference = _Reference([size for size in sizes if size.call.reserve.call not in found])
        by_process = defaultdict(list)  # a server's window may change between commands
        for size in sizes:
            by_process[size.call.reserve.process].append(size)
        for own in by_process.values():
            cut = [*_below_the_reference(own, reference), *_on_a_plateau(own, reference)]
            windows = {
                size.reported for size in (*cut, *(size for size in own if size.call.reserve.call in found))
            }
            # A slight cut shows only in that a longer prompt was cut to the very same count.
            slight = (
                size for size in own if size.reported in windows and size.reported < reference.expected(size)
            )
            found |= {size.call.reserve.call for size in (*cut, *slight)} - whole
    return found


class _Reference:
    """The endpoint's tokens for each estimated one, on shorter prompts."""

    def __init__(self, sizes: Sequence[_Size]) -> None:
        self._estimates = [size.estimate for size in sizes]
        ratios = [(size.reported - _TEMPLATE) / size.estimate for size in sizes]
        # The template weighs too much in short prompts, so longer ones replace them.
        good = bisect_right(self._estimates, _GOOD_REFERENCE)
        self._lowest = [*accumulate(ratios[:good], min), *accumulate(ratios[good:], min)]

    def least(self, size: _Size) -> float | None:
        """The count that the prompt would have at the lowest ratio of any shorter one, if there is one."""
        shorter = bisect_right(self._estimates, size.estimate * _SHORTER)
        return self._lowest[shorter - 1] * size.estimate if shorter else None

    def expected(self, size: _Size) -> float:
        return max(self.least(size) or 0, size.estimate)


def _below_the_reference(sizes: Sequence[_Size], reference: _Reference) -> Iterator[_Size]:
    largest_count, largest_of_longer = max(size.reported for size in sizes), 0
    for size in reversed(sizes):
        largest_of_longer = max(largest_of_longer, size.reported)
        least = reference.least(size)
        is_far_fewer = least is not None and size.reported < min(_FAR_FEWER * least, 0.9 * size.estimate)
        # Ollama cuts to half its window, so it may have served a shorter prompt of up to twice the count.
        is_half = (
            abs(math.remainder(math.log2(size.reported), 1)) < 0.03 and largest_count <= 2.1 * size.reported
        )
        could_be_the_window = (largest_of_longer if is_half else largest_count) <= 1.05 * size.reported
        if is_far_fewer and could_be_the_window:
            yield size


def _followed_their_tails(sizes: Sequence[_Size]) -> set[str]:
    """The calls that are shown to be whole: after one prefix, a longer question gave a higher count.

    Such text only has few tokens for its length, as tables with long rules have.
    """
    by_prefix, whole = defaultdict(list), set[str]()
    for size in sizes:
        by_prefix[size.call.reserve.process, size.call.reserve.prefix].append(size)
    for alike in by_prefix.values():
        shortest, longest = alike[0], alike[-1]
        gap = longest.estimate - shortest.estimate
        is_rising = longest.reported - shortest.reported >= 0.7 * gap * longest.reported / longest.estimate
        has_no_ceiling = 2 * sum(size.reported == longest.reported for size in alike) <= len(alike)
        if gap >= _CLEAR_GAP and is_rising and has_no_ceiling:
            whole |= {size.call.reserve.call for size in alike}
    return whole


def _on_a_plateau(sizes: Sequence[_Size], reference: _Reference) -> Sequence[_Size]:
    """The longest prompts, if they all have one count, which is too low for them."""
    longest = sizes[-1]
    plateau = list(takewhile(lambda size: size.reported == longest.reported, reversed(sizes)))
    if (
        len({size.call.reserve.request for size in plateau}) < _FEWEST_ALIKE
        or longest.reported < _SMALLEST_WINDOW
    ):
        return []
    if longest.estimate - plateau[-1].estimate >= _CLEAR_GAP:
        return plateau if longest.reported < 0.97 * reference.expected(longest) else []
    return plateau if longest.reported < 0.93 * (reference.least(longest) or 0) else []
