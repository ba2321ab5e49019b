"""Fill in the Jinja templates that `conf/` holds, ask for JSON of a given shape, and check that it came."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar

from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel, ValidationError

from receipts_exp.errors import InputError
from receipts_exp.task import Rejected

_compile = lru_cache(maxsize=64)(
    SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True).from_string
)
"""A template may come from a stranger's run folder, so it can reach nothing but its values."""
M = TypeVar("M", bound=BaseModel)


def fill(template: str, key: str, values: Mapping[str, object]) -> str:
    """The text of the setting `key`. Values go in as they are, and are never read as templates."""
    try:
        compiled: Template = _compile(template)
        return compiled.render(values).strip()
    except (TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise InputError(
            f"{key} is not a usable template: {error}. It may use: {', '.join(values)}."
        ) from error


def strict_object(**properties: Any) -> dict[str, Any]:
    """An object's schema as strict mode wants it: every key required, and no other allowed."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def parse_as(shape: type[M], answer: str) -> M:
    """Raises `Rejected`, so that the call is tried again. Endpoints may ignore a schema."""
    try:
        return shape.model_validate_json(answer)
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["type"] == "json_invalid":
            raise Rejected("invalid-response", f"The reply is not JSON: {fault['ctx']['error']}.") from error
        where = f" at `{'.'.join(map(str, fault['loc']))}`" * bool(fault["loc"])
        raise Rejected(
            "invalid-response", f"The reply's JSON has the wrong shape{where}: {fault['msg']}."
        ) from error
