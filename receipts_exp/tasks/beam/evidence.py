"""Evidence recall: a memory's score that needs no model."""

from collections.abc import Iterable

from receipts_exp.tasks.beam.chat import Pair, Probe, Turn


def evidence_recall(probe: Probe, recalled: Iterable[Turn | str], pairs: Iterable[Pair]) -> float | None:
    """The share of the probe's evidence that was recalled whole, as it stands in the conversation `pairs`.

    A plain string or an altered turn is no evidence. Where turns share an id, either one counts. None if
    there is nothing to measure: the probe cites no turn, or the conversation's turns have no ids.
    """
    numbered = [turn for pair in pairs for turn in pair.turns if turn.id is not None]
    if not probe.evidence or not numbered:
        return None
    shown = {(item.id, item.text) for item in recalled if isinstance(item, Turn)}
    found = {turn.id for turn in numbered if turn.id in probe.evidence and (turn.id, turn.text) in shown}
    return len(found) / len(probe.evidence)
