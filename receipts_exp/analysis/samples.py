"""Samples and calls, one by one, for reading."""

from receipts_exp.analysis.formats import dollars
from receipts_exp.analysis.summary import Summary
from receipts_exp.page import Block, Fold, Heading, Text
from receipts_exp.store.records import Call, Row
from receipts_exp.store.run import Run


def sample_title(summary: Summary, row: Row) -> str:
    result = row.result
    title = summary.view.title(row.sample, result)
    if result.status == "completed":
        return title
    return f"{title} ({result.status}{f': {result.reason}' if result.reason else ''})"


def sample_body(summary: Summary, row: Row) -> list[Block]:
    trouble: list[Block] = [Text(row.result.message, "warning")] if row.result.message else []
    return [*trouble, *summary.view.sample(row.result)]


def all_samples(summary: Summary) -> list[Block]:
    return [Fold(sample_title(summary, row), sample_body(summary, row)) for row in summary.data.rows]


def call_blocks(run: Run, call: Call) -> list[Block]:
    """A call's figures, its reasoning and its raw reply."""
    reserve, settle = call.reserve, call.settle
    blocks: list[Block] = [
        Heading(f"{reserve.stage} call, attempt {reserve.attempt}: {run.outcome(call)}", 3)
    ]
    if settle is None:
        return [
            *blocks,
            Text(f"No reply was stored. It counts as its reservation, {dollars(call.usd)}.", "aside"),
        ]
    facts = [f"{settle.seconds:g} s", f"{dollars(settle.usd)} ({settle.cost_kind})"]
    if settle.prompt_tokens is not None:
        facts.append(
            f"{settle.prompt_tokens:,} tokens in, {settle.completion_tokens or 0:,} out of {reserve.budget:,}"
        )
    if settle.finish_reason:
        facts.append(f"finish reason {settle.finish_reason}")
    blocks.append(Text(", ".join(facts), "aside"))
    if settle.error:
        blocks.append(Text(settle.error, "warning"))
    text, reasoning = run.journal.reply(call)
    for name, words in (("Reasoning", reasoning), ("Reply", text)):
        blocks += (
            [Text(f"{name}:"), Text(words, "verbatim")] if words else [Text(f"{name}: none stored.", "aside")]
        )
    return blocks
