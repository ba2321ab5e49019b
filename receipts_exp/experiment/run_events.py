"""The events at the start and the end of a command that pays."""

from dataclasses import dataclass

from receipts_exp.analysis.report import Report
from receipts_exp.events import Event
from receipts_exp.store.folder import RunFolder


@dataclass(frozen=True)
class RunStarted(Event):
    """The command's groups are in the folder, and no call has been made yet."""

    folder: RunFolder


@dataclass(frozen=True)
class RunEnded(Event):
    """The command has written its reports, whether it finished or was cut short."""

    report: Report
