"""Server-sent events from bytes, however the bytes are chunked."""

_BOM = b"\xef\xbb\xbf"


class EventReader:
    """Gives each event's data. Lines end at CR, LF or CRLF only, never at U+2028 inside JSON."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False
        self.held = 0
        """About how many bytes have come since the last whole event."""

    def feed(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        self.held += len(chunk)
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, rest = chunk.split(b"\n")
        if lines and self._line:
            lines[0] = b"".join([*self._line, lines[0]])
            self._line = []
        if rest:
            self._line.append(rest)

        events = []
        for line in lines:
            if not line:
                if self._data:
                    events.append(b"\n".join(self._data))
                self._data, self.held = [], len(rest)
            elif (field := line.removeprefix(_BOM)).startswith(b"data:"):
                self._data.append(field[5:].removeprefix(b" "))
        return events

    def close(self) -> list[bytes]:
        """The last event, if the stream ended without a blank line."""
        return self.feed(b"\n\n\n")
