"""What a run is doing now, for a progress display to read, and the switch that stops it."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from receipts_exp.errors import Interrupted
from receipts_exp.events import Event


class Activity:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.total = self.done = self.failed = self.pending = 0
        self.in_flight = 0
        self.is_feeding = False
        """A sample is being made ready, and will soon ask."""
        self.characters = 0
        """The characters that this command has received, reasoning included."""
        self.spent = self.reserved = 0.0
        self.waits: dict[object, tuple[str, float | None]] = {}
        """Why each waiting call waits, and until when, if that is known."""
        self.stopped_by: BaseException | None = None
        self._stopped = asyncio.Event()
        self._warn = warn
        self._warned: set[object] = set()

    def warn(self, message: str, once: object = None) -> None:
        """Tell the user, but only once for each value of `once`."""
        if (once or message) not in self._warned:
            self._warned.add(once or message)
            self._warn(message)

    def stop(self, cause: BaseException) -> None:
        """Start nothing new. Calls in flight finish and are stored. The first cause is the one reported."""
        self.stopped_by = self.stopped_by or cause
        self._stopped.set()

    def check(self) -> None:
        if self.stopped_by is not None:
            raise Interrupted("the run stopped")

    @contextlib.contextmanager
    def waiting(self, why: str, until: float | None = None) -> Iterator[None]:
        token = object()
        self.waits[token] = why, until
        try:
            yield
        finally:
            del self.waits[token]

    async def sleep(self, seconds: float, why: str) -> None:
        """Wait where the user can see it. A stop ends the wait, and raises `Interrupted`."""
        if seconds > 0:
            with self.waiting(why, time.time() + seconds), contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), seconds)
        self.check()


@dataclass(frozen=True)
class Tick(Event):
    """Comes ten times a second while samples are being solved, and a last time at the end."""

    activity: Activity
    noun: str
    cap: float
    is_last: bool = False
