"""The expected ways for a command to end early. Each message names the cause and the cure."""

import errno
from typing import Any

_TOO_MANY_FILES = "Lower `concurrency`, or raise the limit on open files with `ulimit -n`"
_SYSTEM_CURES = {
    errno.EMFILE: _TOO_MANY_FILES,
    errno.ENFILE: _TOO_MANY_FILES,
    errno.ENOMEM: "Free some memory, or lower `concurrency`",
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Make room on the disk"),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Give this user access to it"),
    errno.ENOENT: "If it was moved or deleted, put it back",
}


def system_cure(error: OSError) -> str:
    """What to do about an error from the operating system."""
    cure = _SYSTEM_CURES.get(error.errno or 0, "Check that path and its disk")
    return f"{cure}, then run the same command again."


class ReceiptsError(Exception):
    """An expected failure: the CLI prints it, with no traceback, and exits with `exit_code`."""

    exit_code = 2
    run: Any = None
    """The run so far, if `receipts_exp.run` raised this after the run had begun."""

    @property
    def settings_to_go_on(self) -> list[str]:
        """What a command must add to get past this."""
        return []

    @property
    def is_worth_resuming(self) -> bool:
        return True


class InputError(ReceiptsError):
    """Bad input or settings."""


class StorageError(InputError):
    """A run folder is damaged, too new, or cannot be written."""


class GroupError(InputError):
    """A fault in one group's own code. That group stays unfinished, and the others go on."""


class CapReached(ReceiptsError):
    """A call's worst case does not fit under the cap."""

    exit_code = 3
    enough_cap: float = 0.0
    """A cap under which the run is likely to finish; 0 if a larger cap would not help."""

    @property
    def settings_to_go_on(self) -> list[str]:
        return [f"cap={self.enough_cap:.2f}"] if self.enough_cap else []

    @property
    def is_worth_resuming(self) -> bool:
        return bool(self.enough_cap) or isinstance(self, MonthlyCapReached)


class MonthlyCapReached(CapReached):
    """It would fit under the run's own cap, but not under that of the month."""


class EndpointError(ReceiptsError):
    """The endpoint cannot be used."""

    exit_code = 4


class NothingUsable(EndpointError):
    """A model's first samples have all had unusable replies."""

    @property
    def settings_to_go_on(self) -> list[str]:
        return ["keep_going=true"]


class Worse(ReceiptsError):
    """A comparison that serves as a gate found a real loss."""

    exit_code = 5


class Interrupted(ReceiptsError):
    """The run was told to start nothing new."""

    exit_code = 130
