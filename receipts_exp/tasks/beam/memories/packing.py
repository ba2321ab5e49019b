"""Fill a budget of tokens from a ranking of pairs."""

from collections.abc import Sequence

from receipts_exp.tasks.beam.chat import Pair, Turn, turn_tokens


def pack(ranked: Sequence[Pair], tokens: int) -> list[Turn]:
    """Whole pairs within a quarter of `tokens`, then other pairs' user turns within the rest, in chat order.

    Both walks go through the whole ranking, best first, and skip what does not fit. User turns get most of
    the room because they are short and hold most of BEAM's evidence.
    """
    shown: list[Turn] = []
    left_out: list[Turn] = []
    used = 0
    for pair in ranked:
        cost = sum(map(turn_tokens, pair.turns))
        if used + cost <= tokens // 4:
            shown.extend(pair.turns)
            used += cost
        else:
            left_out.append(pair.user)
    for turn in left_out:
        cost = turn_tokens(turn)
        if used + cost <= tokens:
            shown.append(turn)
            used += cost
    return sorted(shown, key=lambda turn: turn.position)
