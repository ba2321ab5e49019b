"""BEAM's parts of a page."""

from receipts_exp.memories.view import MemoryView, recalled_blocks
from receipts_exp.page import Block, Bullets, Quote, Shown, Table, Text
from receipts_exp.task import Result

_CONVERSATIONS = {"100K": 20, "500K": 35, "1M": 35, "10M": 10}


class BeamView(MemoryView):
    def most_clusters(self, group: Shown) -> int | None:
        """For a file of the user's own, only the conversations that were run are known."""
        return _CONVERSATIONS.get(group.keys["split"]) or len({result.cluster for result in group.completed})

    def title(self, sample: str, result: Result) -> str:
        score = result.metrics.get("score")
        return f"Probe {sample}" if score is None else f"Probe {sample}: score {score:.2f}"

    def sample(self, result: Result) -> list[Block]:
        detail = result.detail
        if not detail:
            return []
        blocks: list[Block] = [Quote(detail["question"], "the question")]
        if "answer" in detail:
            blocks.append(Quote(detail["answer"], "the agent's answer"))
        if "grades" in detail:
            grades = zip(detail["nuggets"], detail["grades"], strict=True)
            blocks.append(Table(("nugget", "grade"), [(nugget, f"{grade:g}") for nugget, grade in grades]))
        elif "indexes" in detail:
            indexes = detail["indexes"]
            places = [
                (nugget, f"{indexes.index(i) + 1}" if i in indexes else "missing")
                for i, nugget in enumerate(detail["nuggets"])
            ]
            blocks.append(Table(("nugget, in the right order", "place in the answer"), places))
        else:
            blocks.append(Bullets([f"Nugget: {nugget}" for nugget in detail["nuggets"]]))
        if (recall := result.metrics.get("evidence_recall")) is not None:
            blocks.append(Text(f"Evidence recall: {recall:.2f}", "aside"))
        return [*blocks, *recalled_blocks(detail)] if "recalled" in detail else blocks
