"""Make text from users and models harmless where it is shown."""

import re

# Control characters drive a terminal, and direction overrides reorder what stands beside them.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Line feeds and tabs stay; other control characters are spelled out, as `\\x1b`."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def printable_line(text: str) -> str:
    return " ".join(printable(text).split())


def whole_characters(text: str) -> str:
    """Join the two halves of an emoji that JSON escaped one by one. A lone half becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def spreadsheet_safe(value: object) -> object:
    """A CSV cell that no spreadsheet takes for a formula. Numbers are left as they are."""
    if not isinstance(value, str):
        return value
    text = printable_line(value)
    return f"'{text}" if text.startswith(tuple("=+-@＝＋－＠")) else text
