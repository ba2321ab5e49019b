"""The one stream of events from a run. Code below `cli/` reports here, and never prints.

Progress, MLflow and the stopping rule listen. A listener is called on the thread that emits the event,
in the middle of a run, so it must return at once.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass


class Event:
    """Each part of the package has its own kinds, beside the code that emits them."""


@dataclass(frozen=True)
class Notice(Event):
    """A sentence for the user."""

    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Downloaded(Event):
    """Bytes of a file so far. `total` is None if the server gave no size."""

    name: str
    done: int
    total: int | None
    is_last: bool = False


Listener = Callable[[Event], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextlib.contextmanager
def listening(listener: Listener, replacing: type | tuple[type, ...] = ()) -> Iterator[None]:
    """Give the listener every event of the code inside the block, and of the tasks that it starts.

    Meanwhile, earlier listeners of the type `replacing` hear nothing.
    """
    before = _listeners.set(
        (*(each for each in _listeners.get() if not isinstance(each, replacing)), listener)
    )
    try:
        yield
    finally:
        _listeners.reset(before)


@contextlib.contextmanager
def listening_to_nothing() -> Iterator[None]:
    """Keep the events of the code inside the block from every listener."""
    before = _listeners.set(())
    try:
        yield
    finally:
        _listeners.reset(before)


def emit(event: Event) -> None:
    for listener in _listeners.get():
        listener(event)


def tell(text: str) -> None:
    emit(Notice(text))


def warn(text: str) -> None:
    emit(Notice(text, is_warning=True))
