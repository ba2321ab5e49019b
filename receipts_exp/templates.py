"""Fill in the Jinja templates that `conf/` holds."""

from collections.abc import Mapping
from functools import lru_cache

from jinja2 import Environment, StrictUndefined, Template, TemplateError

from receipts_exp.errors import InputError

_compile = lru_cache(maxsize=64)(
    Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True).from_string
)


def fill(template: str, key: str, values: Mapping[str, object]) -> str:
    """The text of the setting `key`. Values go in as they are, and are never read as templates."""
    try:
        compiled: Template = _compile(template)
        return compiled.render(values).strip()
    except TemplateError as error:
        raise InputError(
            f"{key} is not a usable template: {error}. It may use: {', '.join(values)}."
        ) from error
