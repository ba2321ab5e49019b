"""A page as one HTML file, with no script and nothing to fetch."""

import base64
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from receipts_exp.inert import printable
from receipts_exp.page import Block, Heading
from receipts_exp.version import __version__


def to_html(page: Sequence[Block]) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["data_uri"] = lambda svg: (
        f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    )
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    title = next(block.text for block in page if isinstance(block, Heading))
    return template.render(page=page, title=title, version=__version__) + "\n"
