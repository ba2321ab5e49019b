"""Hydra's errors in a line or two, and two ways in which it would misread a user's file in silence."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from hydra.core.config_loader import ConfigLoader
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from receipts_exp.config.overrides import key_of
from receipts_exp.config.presets import TaskKeys, presets, task_keys
from receipts_exp.errors import InputError

_PACKAGE = re.compile(r"^\ufeff?#\s*@package +(\S+)", re.MULTILINE)
_HEADER = re.compile(r"(\s*#\s*@.*\n)*\s*")
"""Hydra reads a file's header only up to the first line that is neither blank nor a directive."""


def unknown_key(error: BaseException | None) -> str | None:
    """The key that the error is about, if the config has no such key."""
    found = re.match(r"Could not override '([^']+)'", str(error).strip())
    return found[1] if found else None


def explain_mistake(
    error: Exception, config_without: Callable[[str], DictConfig | None], keys: TaskKeys | None = None
) -> str:
    """`config_without(key)` gives the config of the chosen groups, in which the allowed keys are listed."""
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override}. Quote a value that has spaces or signs: \"key='a value'\"."
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, wanted = error.missing_cfg_file.partition("/")
        options = [*(error.options or ()), *(presets() if group == "experiment" else ())]
        if group == "hydra" and "launcher" in wanted:
            return f"Hydra has no {wanted}. Install the `joblib` or `submitit` extra of receipts-exp."
        if options:
            allowed = ", ".join(sorted({option for option in options if not option.startswith("_")}))
            return f"{group}={wanted} does not exist. Choose from: {allowed}."
    if key := unknown_key(error):
        config = config_without(key)
        allowed = "" if config is None else _allowed(key, config, keys or task_keys())
        return f"{key} is not a setting here.{allowed}"
    return "The settings cannot be composed: " + " ".join(" ".join(str(error).splitlines()[:2]).split())


def _allowed(key: str, config: DictConfig, keys: TaskKeys) -> str:
    node, place, parts = config, list[str](), key.removeprefix("model@").split(".")
    while len(parts) > 1 and isinstance(node.get(parts[0]), DictConfig):
        place.append(parts.pop(0))
        node = node[place[-1]]
    if not place and parts[0] not in node and (owners := keys.owners.get(parts[0])):
        return f" It belongs to another task: add task={' or task='.join(owners)}, or one of its presets."
    names = [str(name) for name in node if name not in ("hydra", "_target_")]
    under = ".".join(place)
    if not names:
        return f" {under}={config.hydra.runtime.choices.get(under)} has no settings: choose another {under}."
    names += [] if place else ["experiment"]
    inner = [] if place else [name for name in names if isinstance(node.get(name), DictConfig)]
    nested = [f"{name}.{parts[0]}" for name in inner if parts[0] in node[name]]
    near = sorted(nested, key=lambda key: not key.startswith("model.")) or difflib.get_close_matches(
        parts[0], names, 1
    )
    guess = f" Did you mean {'.'.join([*place, near[0]])}?" if near else ""
    return f"{guess}\nAllowed{f' under {under}' if place else ''}: {', '.join(names)}."


def unread_headers(config_dir: str) -> Iterator[tuple[str, str]]:
    """Each config whose `# @package` line Hydra would pass over, with a sentence that says why."""
    for path in Path(config_dir).rglob("*.yaml"):
        text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
        config, found = path.relative_to(config_dir).with_suffix(""), _PACKAGE.search(text)
        if found and found[1] != ".".join(config.parts[:-1]):
            above = text[: text.index("#", found.start())]
            if not _HEADER.fullmatch(above):
                first = next(line for line in above.split("\n") if not _HEADER.fullmatch(f"{line}\n"))
                cause = "a byte order mark" if first.startswith("\ufeff") else f"`{first.strip()}`"
                yield (
                    config.as_posix(),
                    f"{path} has {cause} above its `# @package` line, which Hydra then ignores. "
                    "Make that line the very first in the file.",
                )


def check_headers(unread: dict[str, str], loader: ConfigLoader, name: str, overrides: Sequence[str]) -> None:
    """Refuse such a file only if this command uses it."""
    used: Collection[str | None]
    try:
        defaults = loader.compute_defaults_list(name, list(overrides), RunMode.RUN).defaults
        used = {default.config_path for default in defaults}
    except HydraException:  # the missing header may be why
        used = {word.lstrip("+").replace("=", "/", 1) for word in overrides}
    for config, problem in unread.items():
        if config in used:
            raise InputError(problem)


def name_prompt(config: DictConfig, loader: ConfigLoader, overrides: Sequence[str]) -> None:
    """A prompt file that inherits or copies another's `name` goes by its own file name instead."""
    chosen = config.hydra.runtime.choices.get("prompt")
    name = OmegaConf.select(config, "prompt.name")
    if chosen is None or name in (None, chosen) or "prompt.name" in map(key_of, overrides):
        return
    own_name = _name_in(f"prompt/{chosen}", loader)
    if own_name is None or (own_name == name and _name_in(f"prompt/{name}", loader) == name):
        config.prompt.name = chosen


def _name_in(file: str, loader: ConfigLoader) -> object:
    """The `name` that this very file sets, if there is such a file."""
    for source in loader.get_sources():
        if source.is_config(file):
            own = source.load_config(file).config
            return OmegaConf.select(own, "name") or OmegaConf.select(own, "prompt.name")
    return None
