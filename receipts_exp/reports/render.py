"""A page as GitHub's Markdown, as one HTML file with nothing to fetch, or as HTML for a notebook's cell.

Each escapes all text for its medium.
"""

import base64
import html
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from receipts_exp.page import BEST, Block, Bullets, Fold, Heading, Quote, Table, Text, sections
from receipts_exp.safe_text import printable, printable_line
from receipts_exp.version import __version__

_MOST_COLUMNS = 8
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=](?![\d.])")


def escape(text: str) -> str:
    """One line that renders as exactly this text."""
    text = _MARKUP.sub(r"\\\g<0>", html.escape(printable_line(text), quote=False))
    return re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", text)


def to_markdown(page: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, _parts(page))) + "\n"


def _parts(page: Iterable[Block]) -> Iterator[str]:
    for block in page:
        match block:
            case Heading(text, level):
                yield f"{'#' * level} {escape(text)}"
            case Text(text, "verbatim"):
                yield "\n".join(f"    {line}" for line in printable(text).split("\n"))
            case Text(text, "answer"):
                yield f"**{escape(text)}**"
            case Text(text, style):
                yield f"> **Warning:** {escape(text)}" if style == "warning" else escape(text)
            case Bullets():
                points = (map(escape, (point.text, *point.details)) for point in block.points)
                yield "\n".join("- " + "\n  - ".join(lines) for lines in points)
            case Table(columns, rows):
                yield _table(columns, rows)
            case Quote(text, source, remarks):
                yield "\n>\n".join(f"> {escape(line)}" for line in (text, f"— {source}", *remarks))
            case Fold(summary, blocks):
                yield from _parts([Heading(summary, 3), *blocks])


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Padded, so that it also reads well unrendered."""
    cells = [[escape(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def to_html(page: Sequence[Block], *, in_frame: bool = False) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["narrowed"] = _narrowed
    environment.filters["data_uri"] = lambda svg: (
        f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    )
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    title = next(block.text for block in page if isinstance(block, Heading))
    opening, parts = sections(page)
    return (
        template.render(
            opening=opening,
            sections=_by_id(parts),
            title=title,
            best=BEST,
            in_frame=in_frame,
            version=__version__,
        )
        + "\n"
    )


def _narrowed(table: Table) -> list[Table]:
    """A table that is too wide for the page, as several with the same first column."""
    count = len(table.columns) - 1
    if count < _MOST_COLUMNS or table.shades:
        return [table]
    size = math.ceil(count / math.ceil(count / (_MOST_COLUMNS - 1)))
    parts = [
        [[row[0], *row[at : at + size]] for row in (table.columns, *table.rows)]
        for at in range(1, count + 1, size)
    ]
    return [Table(columns, rows) for columns, *rows in parts]


def _by_id(parts: Sequence[Sequence[Block]]) -> dict[str, Sequence[Block]]:
    """Each section under an id of its own, made from its heading."""
    found: dict[str, Sequence[Block]] = {}
    for part in parts:
        assert isinstance(part[0], Heading)
        id = "-".join(re.findall("[a-z0-9]+", part[0].text.lower())) or "section"
        while id in found:
            id += "-again"
        found[id] = part
    return found


def to_fragment(page: Iterable[Block]) -> str:
    # These classes stop the notebook from reading what lies between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(_fragments(page))}</div>'


def _tag(name: str, *texts: str) -> str:
    return "".join(f"<{name}>{html.escape(printable(text))}</{name}>" for text in texts)


def _fragments(page: Iterable[Block]) -> Iterator[str]:
    for block in page:
        match block:
            case Heading(text, level):
                yield _tag(f"h{level + 2}", text)
            case Text(text, "verbatim"):
                yield _tag("pre", text)
            case Text(text, "warning"):
                yield _tag("p", f"Warning: {text}")
            case Text(text, "answer"):
                yield f"<p>{_tag('strong', text)}</p>"
            case Text(text):
                yield _tag("p", text)
            case Bullets():
                items = (f"{_tag('li', p.text)}<ul>{_tag('li', *p.details)}</ul>" for p in block.points)
                yield f"<ul>{''.join(items)}</ul>"
            case Table(columns, rows):
                body = "".join(f"<tr>{_tag('td', *row)}</tr>" for row in rows)
                yield f"<table><thead><tr>{_tag('th', *columns)}</tr></thead><tbody>{body}</tbody></table>"
            case Quote(text, source, remarks):
                yield f"<blockquote>{_tag('p', text, source, *remarks)}</blockquote>"
            case Fold(summary, blocks):
                yield f"<details>{_tag('summary', summary)}{''.join(_fragments(blocks))}</details>"
