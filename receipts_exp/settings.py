"""The base of every part's settings. Defaults live in `conf/`.

A key that release 1.0 lacked also has its default in code, so that a copy of that release's `conf/` works.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from platformdirs import user_cache_path
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from receipts_exp.errors import InputError


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys. Hydra reads `name=2024` as a number; here it is text."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _refuse_true_as_a_number(cls, given: object, validate: Callable[[object], object]) -> object:
        value = validate(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("must be a number")
        return value


def explain(error: ValidationError, prefix: str = "") -> str:
    """Each fault as `key=value: what is allowed`, with keys as the user would type them."""
    faults = []
    for fault in error.errors():
        key = ".".join(str(part) for part in (prefix, *fault["loc"]) if part != "")
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "json_invalid":  # its input is a whole file
            faults.append(message)
        elif fault["type"] == "missing":
            faults.append(f"{key} is not set")
        elif fault["type"] == "extra_forbidden":
            faults.append(f"{key} is not a setting; remove it")
        elif fault["type"] == "tuple_type":
            faults.append(f"{key} must be a list, as in '{key}=[a,b]'")
        elif fault["input"] is None:
            faults.append(f"{key} needs a value: set {key}=…")
        elif isinstance(fault["input"], dict) or key.endswith(("_url", "uri", "_env")):  # may hold a secret
            faults.append(f"{key}: {message}" if key else message)
        else:
            faults.append(f"{key}={fault['input']}: {message}")
    return "; ".join(faults[:3]) + (f"; and {len(faults) - 3} more" if len(faults) > 3 else "")


def resolve(path: object, key: str) -> Any:
    """The object that a dotted path, given as the setting `key`, names."""
    try:
        return resolve_name(str(path))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{key}={path} cannot be imported ({error}). Put its module in the current folder, "
            "the --config-dir or PYTHONPATH."
        ) from error


def build(spec: Mapping[str, Any], key: str) -> Any:
    """Call the class that `spec["_target_"]` names with the other keys. `key` is the spec's place."""
    target = resolve(spec.get("_target_"), f"{key or 'task'}._target_")
    try:
        return target(**{name: value for name, value in spec.items() if name != "_target_"})
    except ValidationError as error:
        raise InputError(explain(error, key)) from error
    except TypeError as error:
        raise InputError(f"The keys under `{key}` do not fit {spec['_target_']}: {error}") from error


def data_folder(given: object) -> Path:
    """Where downloads are kept, given the setting `data_dir`."""
    return Path(str(given)).expanduser() if given else user_cache_path("receipts-exp")
