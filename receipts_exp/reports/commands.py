"""Commands for the user to paste."""

import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from receipts_exp.page import Text
from receipts_exp.secrets import MASK
from receipts_exp.store.folder import RunFolder, own_command, read_sittings

_CHECKOUT = Path(__file__).resolve().parents[2]


def command_line(words: Sequence[str]) -> str:
    line = shlex.join([program(), *words])
    return f"{line}  # with your own values for {MASK}" if MASK in line else line


def name_to_type(folder: RunFolder) -> str:
    """What the commands take as RUN. A folder of that name in the current one would come first."""
    name = folder.path.name
    by_name = folder.path.parent == Path("runs") and not name.startswith("-") and not Path(name).exists()
    return name if by_name else str(folder.path)


def program() -> str:
    """After `make run`, the command is in the checkout's environment and not on the PATH."""
    own = _CHECKOUT / ".venv" / "bin" / "receipts"
    in_checkout = Path.cwd() == _CHECKOUT and own.exists() and not shutil.which("receipts")
    return ".venv/bin/receipts" if in_checkout else "receipts"


def command_to_go_on(folder: RunFolder) -> str | None:
    """The command that does what the run's last one left undone, if that one recorded it."""
    sittings = [sitting for sitting in read_sittings(folder) if sitting.command in ("run", "resume")]
    command = own_command(folder, sittings[-1]) if sittings else None
    if command is None or command.to_go_on is None:
        return None
    return command_line(["resume", name_to_type(folder), *command.to_go_on])


def how_to_go_on(folder: RunFolder, purpose: str, *, is_for_owner: bool) -> list[Text]:
    """A sentence such as "To finish it, type:", and the command. Only the run's owner is shown paths."""
    if not is_for_owner:
        return [Text(f"The report in the run's folder gives the command to {purpose}.")]
    if line := command_to_go_on(folder):
        return [Text(f"To {purpose}, type:"), Text(line, "verbatim")]
    line = command_line(["resume", name_to_type(folder), "--plan"])
    return [Text(f"To get the command to {purpose}, type:"), Text(line, "verbatim")]
