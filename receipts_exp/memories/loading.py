"""Load the class that `memory._target_` names, and tell when its code has changed."""

import inspect
import sysconfig
import traceback
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from receipts_exp.errors import InputError, ReceiptsError
from receipts_exp.fingerprint import fingerprint, package_code
from receipts_exp.memories.interface import Llm, Memory
from receipts_exp.memories.simple import Oracle
from receipts_exp.secrets import scrub
from receipts_exp.settings import build, resolve

_NOT_THE_USER_S = (
    "<",
    str(Path(__file__).parents[1]),
    *map(sysconfig.get_path, ("stdlib", "purelib")),
)


class MemoryClass:
    """Called, it gives a new memory. One is made at once, so that bad settings show before a run."""

    def __init__(self, settings: Mapping[str, Any], offered: Mapping[str, Any] | None = None) -> None:
        """`offered` holds arguments of the task's choice, for a class that takes them."""
        self._name = settings["name"]
        self._settings = {key: value for key, value in settings.items() if key != "name"}
        try:
            target = resolve(settings.get("_target_"), "memory._target_")
            taken = {key: value for key, value in (offered or {}).items() if key in _arguments(target)}
            self._settings = taken | self._settings
            self.takes_llm = "llm" not in settings and "llm" in _arguments(target)
            self.kind = type(self(Llm()))
        except ReceiptsError:
            raise
        except Exception as error:
            raise InputError(f"memory={self._name} cannot be made: {described(error)}") from error

    def __call__(self, llm: Llm | None = None) -> Memory | Oracle:
        memory = build(self._settings | ({"llm": llm} if self.takes_llm else {}), "memory")
        if not isinstance(memory, Memory | Oracle):
            raise InputError(
                f"{self._settings['_target_']} needs the methods remember(pair) and recall(question)."
            )
        return memory

    @property
    def is_built_in(self) -> bool:
        return self.kind.__module__.startswith("receipts_exp.")

    def own_code(self) -> str | None:
        """A hash of a user's module, so that an edited one is a new group. Its calls stay paid for."""
        module = inspect.getmodule(self.kind)
        if module is None or self.is_built_in:
            return None
        try:
            return fingerprint({"class": self.kind.__name__, "source": inspect.getsource(module)})
        except (OSError, TypeError):
            return self.kind.__qualname__

    def code(self) -> str | None:
        """A hash of all the code behind a result, or None for a user's memory, which is always asked again.

        That one may call a service or read a file, so no hash tells whether it still recalls the same.
        """
        return package_code() if self.is_built_in else None

    def libraries(self) -> dict[str, str]:
        """The version of each package that the class names."""
        versions = dict.fromkeys(getattr(self.kind, "libraries", ()), "not installed")
        for name in versions:
            with suppress(metadata.PackageNotFoundError):
                versions[name] = metadata.version(name)
        return versions


def described(error: BaseException) -> str:
    """An error in a memory's code, with the last line of the user's own that it passed through."""
    if isinstance(error, ReceiptsError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USER_S)] or frames
    place = f", at {own[-1].filename}, line {own[-1].lineno}" if own else ""
    return scrub(f"{type(error).__name__}: {error}{place}.")


def _arguments(target: Any) -> list[str]:
    try:
        return list(inspect.signature(target).parameters)
    except (TypeError, ValueError):
        return []
