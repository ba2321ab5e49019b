"""A page for a terminal, or for a pipe as plain text."""

import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text as Styled

from receipts_exp.page import Block, Bullets, Fold, Heading, Quote, Table, Text
from receipts_exp.safe_text import printable, printable_line

_STYLES = {"plain": "", "aside": "dim", "warning": "yellow", "verbatim": "", "answer": "bold"}
_PIPE_WIDTH = 10_000  # nothing is wrapped for a pipe, so a search finds whole lines


def print_page(page: Iterable[Block]) -> None:
    console = Console(
        width=None if sys.stdout.isatty() else _PIPE_WIDTH, highlight=False, markup=False, emoji=False
    )
    for block in page:
        _print(console, block)


def _print(console: Console, block: Block) -> None:
    def indented(text: str, by: int, style: str = "") -> None:
        if console.is_terminal:
            console.print(Padding(Styled(printable(text), style), (0, 0, 0, by), expand=False))
        else:
            console.out("\n".join(" " * by + line for line in printable(text).split("\n")))

    match block:
        case Heading(text, level):
            console.print()
            indented(printable_line(text), 0, "bold underline" if level == 1 else "bold")
        case Text(text, "verbatim"):
            indented(text, 4)
        case Text(text, style):
            indented(("Warning: " if style == "warning" else "") + printable_line(text), 0, _STYLES[style])
        case Bullets():
            for point in block.points:
                for mark, text in (("•", point.text), *(("  -", detail) for detail in point.details)):
                    line = Grid.grid(padding=(0, 1))
                    line.add_row(mark, Styled(printable_line(text), overflow="fold"))
                    console.print(line)
        case Table(columns, rows):
            grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for column in columns:
                grid.add_column(Styled(printable_line(column)), overflow="fold")
            for row in rows:
                grid.add_row(*(Styled(printable_line(cell)) for cell in row))
            console.print(grid)
        case Quote(text, source, remarks):
            indented(text, 2)
            for remark in (source, *remarks):
                indented(printable_line(remark), 6, "dim")
        case Fold(summary, blocks):
            for inner in (Heading(summary, 3), *blocks):
                _print(console, inner)
