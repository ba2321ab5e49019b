"""Turn KEY=VALUE words, as typed in a shell, into Hydra's grammar."""

import os
import re
from collections.abc import Sequence
from itertools import count

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from receipts_exp import secrets
from receipts_exp.config.presets import TaskKeys, task_keys
from receipts_exp.errors import InputError

_ADDRESSES = ("url", "uri")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def decoded(text: str) -> str:
    """An argument as valid text: bytes that the locale could not decode are read as UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def in_quotes(value: str) -> str:
    return QuotedString(value, Quote.single).with_quotes()


def for_hydra(words: Sequence[str], *, multirun: bool, keys: TaskKeys | None = None) -> list[str]:
    """Paths, names and addresses are quoted, so that no character in them is syntax."""
    keys, overrides = keys or task_keys(), []
    for word in words:
        key, equals, value = word.partition("=")
        is_path = keys.is_path(key_of(key))
        if not equals and not key.startswith("~"):
            hint = (
                f"experiment={word}"
                if re.fullmatch(r"[\w/]+", word)
                else "quotes round a value that has spaces"
            )
            raise InputError(f"'{secrets.scrub(word)}' is not KEY=VALUE. Did you mean {hint}?")
        if value.strip("'\"") == secrets.MASK:
            raise InputError(f"{key}={secrets.MASK} only shows where a value was left out. Give your own.")
        if key in keys.roles - {"model"}:
            word = f"model@{word}"
        elif equals and (header := re.fullmatch(r"\+*(\w+\.headers(\..+)?)", key)):  # any name may be added
            word = f"++{header[1]}={_quoted(key, value, False) if header[2] and value != 'null' else value}"
        elif (
            (is_path or key.endswith((*_ADDRESSES, "name", "label")) or key_of(key) in keys.personal)
            and not key_of(key).startswith("hydra")
            and value != "null"
        ):
            word = f"{key}={_quoted(key, value, multirun, is_path)}" if equals else word
        overrides.append(_without_secrets(word) if re.search(r"\.(headers|extra_body)\b", key) else word)
    typed = set(map(key_of, overrides))
    implied = [choice for key, choice in keys.implies.items() if key in typed and key_of(choice) not in typed]
    return [*implied, *overrides]


def _quoted(key: str, value: str, multirun: bool, is_path: bool = False) -> str:
    if len(value) > 1 and value[0] == value[-1] in "'\"" and not (is_path and _exists(value)):
        if not key.endswith(_ADDRESSES):
            return value
        value = value[1:-1]
    if is_path:
        values = (
            _paths(value) if multirun and not key.endswith(("_dir", "_file")) else [value]
        )  # folders are not swept
    else:  # "Smith, Jo" is one name
        is_a_model = key.endswith(".name") and not key.endswith("prompt.name")  # whose name has no comma
        values = re.split(r",(?! )", value) if multirun or is_a_model else [value]
        values = values if key == "name" else list(map(decoded, values))
    return ",".join(in_quotes(_through_environment(key, each)) for each in values)


def _without_secrets(word: str) -> str:
    """The override with its secrets passed by the environment, since Hydra writes overrides to disk."""
    key, equals, value = word.partition("=")
    name = key.rpartition(".")[2]
    try:
        parse = OverridesParser.create().parse_overrides
        (override,) = parse([word])
        choices = override.sweep_string_iterator() if override.is_sweep_override() else ()
        fields = [each.value() for each in parse([f"{key}={choice}" for choice in choices]) or [override]]
    except HydraException:  # Hydra will refuse it, and its error quotes the value
        secrets.remember_fields({name: value, **dict(re.findall(r"([\w-]+): *['\"]?([^,{}'\"]+)", value))})
        return word
    for secret in secrets.remember_fields({name: fields}):
        value = value.replace(secret, _reference_to(secret))
    return key + equals + value


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))


def _paths(value: str) -> list[str]:
    """Split at commas, except where the commas are part of a path that exists."""
    pieces, paths = value.split(","), []
    while pieces:
        length = next((n for n in range(len(pieces), 1, -1) if _exists(",".join(pieces[:n]))), 1)
        paths.append(",".join(pieces[:length]))
        pieces = pieces[length:]
    return paths


def _through_environment(key: str, value: str) -> str:
    """Pass a value by the environment if Hydra would misread it, or could write a secret in it to disk."""
    if key.endswith(_ADDRESSES) and "${" not in value:
        try:
            secrets.remember_url(value)
        except ValueError as error:
            raise InputError(f"{key} must be an address like https://host/v1.") from error
    elif not ("${" in value and _exists(value)):
        return value
    return _reference_to(value)


def _reference_to(value: str) -> str:
    return f"${{oc.env:{in_environment(value)}}}"


def in_environment(value: str) -> str:
    """Put the value in a variable, where a launcher's jobs find it too, and give that one's name."""
    names = (f"RECEIPTS_VALUE_{number}" for number in count())
    name = next(name for name in names if os.environ.get(name, value) == value)
    os.environ[name] = value
    return name
