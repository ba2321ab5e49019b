"""The expected ways for a command to end early. Each message names the cause and the cure."""


class ReceiptsError(Exception):
    """An expected failure: the CLI prints it, with no traceback, and exits with `exit_code`."""

    exit_code = 2


class InputError(ReceiptsError):
    """Bad input or settings."""


class StorageError(ReceiptsError):
    """A run folder is damaged, too new, or cannot be written."""


class CapReached(ReceiptsError):
    """A call's worst case does not fit under the cap."""

    exit_code = 3


class EndpointError(ReceiptsError):
    """The endpoint cannot be used."""

    exit_code = 4


class Interrupted(ReceiptsError):
    """The run was told to start nothing new."""

    exit_code = 130
