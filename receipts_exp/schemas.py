"""Ask for JSON of a given shape, and check that it came."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from receipts_exp.task import Rejected

M = TypeVar("M", bound=BaseModel)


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
        where = ".".join(map(str, fault["loc"])) or "its top"
        raise Rejected("invalid-response", f"Not the schema, at {where}: {fault['msg']}") from error
