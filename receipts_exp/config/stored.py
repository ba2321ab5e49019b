"""A group's stored settings, read back. A run folder may be a stranger's, so they are only data.

Numbers and switches are taken, and text only at the keys listed here. Any other text could name a host, a
file, a variable or code, so it must come from a preset, from the user's config or from the command.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from receipts_exp.config.composer import Composed, Composer
from receipts_exp.config.overrides import in_quotes, key_of
from receipts_exp.config.presets import built_in_class, model_preset
from receipts_exp.conversation.chats.chat import OLDEST_READING
from receipts_exp.conversation.redaction import EMAIL, PHONE
from receipts_exp.errors import InputError
from receipts_exp.secrets import MASK

Key = tuple[str, ...]
OF_THIS_MACHINE = (
    *("name", "label", "runs_dir", "output_dir", "data_dir", "tracking.uri", "show_samples", "redo_failed"),
    *("conversation.url", "beam.base_url", "locomo.url"),
)
"""Keys that each command sets in its own way. They are never read back."""
HOW_A_MODEL_IS_REACHED = (
    "base_url",
    "api_key_env",
    "api_key_file",
    "headers",
    "session_header",
    "extra_body",
    "extra_tool_call",
)
_ABOUT = ("choices", "package_version", "git_commit")
_TEXTS = (
    *("prompt.*", "agent.*", "memory.prompt.*", "memory.name", "condition.name", "lexical.cues", "occasions"),
    *("picker", "grader", "study.metric", "planted.cue", "planted.ask", "needles.cue", "beam.split"),
    *(f"conversation.{key}" for key in ("giver", "recipient", "date_order", "encoding", "names", "skip")),
)
_OF_A_MODEL = (
    "preset",
    "protocol",
    "effort",
    "budget_field",
    "response_format",
    "schema_omits",
    "tier",
    "chosen_by",
)
OF_ITS_NAME = (
    "name",
    "price",
    "context",
    "max_budget",
    "efforts",
    "takes_temperature",
    "takes_tools",
    "cache_marker",
)
"""What holds only for the model that was named."""
_WHOLE = ("headers", "extra_body", "extra_tool_call", "cues")
"""Mappings whose keys are the user's own text."""
_NEVER = re.compile(r"(^_target_|path|dir|file|folder|url|uri|env)$")
_ABSENT = object()


@dataclass(frozen=True)
class Recalled:
    composed: Composed
    left_out: dict[str, InputError]
    """Typed keys that this group does not have."""

    @property
    def missing(self) -> dict[str, Any]:
        """Stored values that were not taken, and that neither the command nor the config gives."""
        return self.composed.unused


def flat(values: Mapping[str, Any], under: Key = ()) -> dict[Key, Any]:
    found: dict[Key, Any] = {}
    for name, value in values.items():
        is_branch = isinstance(value, Mapping) and value and name not in _WHOLE
        found |= flat(value, (*under, str(name))) if is_branch else {(*under, str(name)): value}
    return found


def nested(values: Mapping[Key, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for (*parents, name), value in values.items():
        branch = tree
        for parent in parents:
            branch[parent] = dict(branch[parent]) if isinstance(branch.get(parent), dict) else {}
            branch = branch[parent]
        branch[name] = value
    return tree


def to_store(job: Composed) -> dict[str, Any]:
    unused = {tuple(key.split(".")): value for key, value in job.unused.items()}
    return nested(flat(job.values) | unused) if unused else job.values


def is_under(key: str, others: Collection[str]) -> bool:
    return any(f"{key}.".startswith(f"{other}.") for other in others)


def recall(stored: Mapping[str, Any], words: Sequence[str], composer: Composer) -> Recalled:
    """`words` are one job's, in Hydra's grammar. Stored values go in last, so none is interpolated."""
    then = {key: value for key, value in flat(stored).items() if key[0] not in _ABOUT}
    chosen = {str(group): str(option) for group, option in dict(stored.get("choices") or {}).items()}
    typed = {key_of(word): word.partition("=")[2] for word in words}
    if _has_no_judge_of_its_own(stored, then, chosen, typed):
        chosen["model@judge"] = "_default_judge"
        if then.get(("judge", "chosen_by")) == "run":
            then = {key: value for key, value in then.items() if key[0] != "judge"}
    offered = {group: option for group, option in chosen.items() if option in composer.options(group)}
    if "task" not in offered:
        raise InputError(
            f"The run's task, {chosen.get('task')}, is not built in. Name its folder with --config-dir."
        )
    anew = {_home(g) for g, option in typed.items() if composer.options(g) and option != chosen.get(g)}
    for group in chosen.keys() - offered.keys():  # a model's own file may have begun as one of our presets
        if model_preset(preset := str(then.get((_home(group), "preset")))):
            offered[group] = preset
    known = {".".join(key) for key in then}
    words = [f"++{word}" if word.partition("=")[0] in known else word for word in words]
    base, left_out = composer.fitted([*composer.choosing(offered, typed), *words])

    roles, gone = base.values["task"]["roles"], set(map(_home, chosen.keys() - offered.keys())) - anew
    values = {
        key: value
        for key, value in flat(base.values).items()
        if key[0] not in gone or key in then or key[0] in roles or is_under(".".join(key), typed)
    }
    then = {(key,): value for key, value in base.values["task"].get("earlier_values", {}).items()} | then
    if ("conversation", "path") in then:  # up to release 1.1, a chat's rules had no version
        then.setdefault(("conversation", "reading"), OLDEST_READING)
    passed_over = {
        *OF_THIS_MACHINE,
        *typed.keys() - chosen.keys(),
        *anew,
        *_stale(then, values, roles, typed),
    }
    passed_over |= {"monthly_cap"} if values.get(("monthly_cap",)) else set()
    missing = {}
    for key, value in then.items():
        name, now = ".".join(key), values.get(key, _ABSENT)
        if is_under(name, passed_over) or (key[0] == "task" and key[-1] != "_target_") or value == now:
            continue
        if key[-1] == "_target_" and (ours := built_in_class(str(value))):
            values[key] = ours
        elif _is_harmless(key, value, roles, composer):
            values[key] = value
        elif not any(is_under(each, [name]) for each in typed):
            missing[name] = value
    if values.get(("judge", "chosen_by")) == "run" and "judge.base_url" not in typed:
        _follow_the_model(then, values, missing, typed)
    # These were looked up then. Release 1.1 gave an unlisted model its preset's price, which is not kept.
    is_priced = str(stored.get("package_version"))[:4] not in ("1.0.", "1.1.")
    settled = (
        ".".join(key)
        for key in then
        if key[0] in roles and key[1:2] in [("context",), *[("price",)] * is_priced]
    )
    overrides = (*base.overrides, *(key for key in settled if not is_under(key, passed_over)))
    choices = base.choices | {group: option for group, option in chosen.items() if group not in typed}
    return Recalled(Composed(nested(values), choices, overrides, missing), left_out)


def _has_no_judge_of_its_own(
    stored: Mapping[str, Any], then: Mapping[Key, Any], chosen: Mapping[str, str], typed: Mapping[str, str]
) -> bool:
    """Whether the rule for the default judge applies anew."""
    if then.get(("judge", "chosen_by")) == "run":
        return typed.get("model", chosen.get("model")) != chosen.get("model") or (
            typed.get("model.name", "").strip("'") not in ("", then.get(("model", "name")))
        )
    # Up to release 1.2, a run does not record whether its judge was chosen.
    is_unrecorded = str(stored.get("package_version"))[:4] in ("1.0.", "1.1.", "1.2.")
    at_its_usual_address = then.get(("judge", "base_url")) == model_preset("openai")["base_url"]
    return is_unrecorded and chosen.get("model@judge") == "openai" and at_its_usual_address


def _follow_the_model(
    then: Mapping[Key, Any], values: dict[Key, Any], missing: dict[str, Any], typed: Collection[str]
) -> None:
    """A judge that is the run's own model is reached in the same way as that is now."""
    for key in HOW_A_MODEL_IS_REACHED:
        was_the_same = then.get(("judge", key)) == then.get(("model", key))
        if was_the_same and not any(is_under(word, [f"judge.{key}"]) for word in typed):
            values["judge", key] = values.get(("model", key))
            missing.pop(f"judge.{key}", None)


def _home(group: str) -> str:
    """`model@judge` is chosen under `judge`."""
    return group.rpartition("@")[2]


def _stale(
    then: Mapping[Key, Any], now: Mapping[Key, Any], roles: Sequence[str], typed: Collection[str]
) -> Iterator[str]:
    for role in roles:
        if f"{role}.name" in typed and now[role, "name"] != then.get((role, "name")):
            yield from (f"{role}.{key}" for key in OF_ITS_NAME)
        if then.get((role, "price", "is_guess")) or then.get((role, "price", "is_listed")):
            yield f"{role}.price"


def _is_harmless(key: Key, value: Any, roles: Sequence[str], composer: Composer) -> bool:
    name = ".".join(key)
    if value in (None, {}, []):
        return key[-1] != "_target_"
    if _NEVER.search(key[-1]) or composer.keys.is_path(name) or _is_blanked(name, value, composer):
        return False
    if all(isinstance(each, int | float) for each in (value if isinstance(value, list) else [value])):
        return True
    if key[0] in roles:
        return len(key) > 1 and key[1] in (*_OF_A_MODEL, *OF_ITS_NAME)
    return any(fnmatchcase(name, pattern) for pattern in _TEXTS)


def _is_blanked(name: str, value: Any, composer: Composer) -> bool:
    """Whether a secret or an address was taken out of it as it was stored."""
    is_redacted = name in composer.keys.personal or name.endswith(".path")
    marks = (MASK, EMAIL, PHONE) if is_redacted else ()
    return value == MASK or any(mark in str(value) for mark in marks)


def words_for(key: str, values: Sequence[Any], composer: Composer) -> list[str]:
    """What gives the key these values, one for each group. `***` stands where the user's own must go."""
    if len(values) == 1 and isinstance(values[0], Mapping):
        leaves = flat(values[0]).items()
        return [f"++{key}.{'.'.join(inner)}={_spelt(value)}" for inner, value in leaves]
    values = [MASK if _is_blanked(key, each, composer) else each for each in values]
    plain = f"{key}={','.join(map(str, values))}"
    is_quoted_for_us = composer.keys.is_path(key) or key.endswith("url") or key in composer.keys.personal
    if is_quoted_for_us and "${" not in plain and all(isinstance(each, str) for each in values):
        return [plain]
    return [f"{key}={','.join(map(_spelt, values))}"]


def _spelt(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{key}:{_spelt(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_spelt, value))}]"
    if not isinstance(value, str):
        return json.dumps(value, default=str)
    if "${" in value or value == MASK:
        return MASK
    is_a_word = re.fullmatch(r"[A-Za-z_][\w./-]*", value) and value not in ("true", "false", "null")
    return value if is_a_word else in_quotes(value)
