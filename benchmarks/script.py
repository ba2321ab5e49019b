"""What the endpoint is told to answer, and what it tells of the requests that it got."""

from msgspec import Struct, field


class Reply(Struct, frozen=True):
    events: int = 1
    """Reasoning events before the answer."""
    words: int = 1
    """In each of those."""
    events_per_chunk: int = 64
    """Events in each chunk of HTTP's framing. A client pays for every chunk."""
    outcome: str = "ok"
    """Or `truncated`, or `wrong-size`."""
    seconds: float = 0
    """From the request to the answer. The reasoning comes at once."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    """None: in proportion to the text."""


class Script(Struct, frozen=True):
    usual: Reply = Reply()
    wrong_attempts: int = 0
    """How many of each Poem's first attempts get an answer of the wrong size."""
    recorded: dict[str, Reply] = field(default_factory=dict)
    """Replies to single calls, by `call_name`."""


class Question(Struct, frozen=True):
    prompt: str
    schema: str
    """As JSON with sorted keys."""


class Tally(Struct):
    asked: list[Question]
    """Each distinct question."""
    order: list[int]
    """For each request whose reply was sent whole, its question's place in `asked`."""
    strays: list[str]
    """Requests for anything but a streamed completion."""
    busy_seconds: float
    """From the first request to the end of the last reply."""
    cpu_seconds: float

    def questions(self) -> list[Question]:
        return [self.asked[place] for place in self.order]


WHOLE_GALLERY_BYTES = 500_000
"""A prompt with the whole Gallery is well over this size, and one with its last tenth well under."""


def call_name(whole_gallery: bool, poem: str, attempt: int) -> str:
    return f"{'full' if whole_gallery else 'last10'}/{poem}/{attempt}"
