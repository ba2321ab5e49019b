"""Email addresses and phone numbers, replaced before any text is sent or stored.

A number is judged by its shape, as a chat does not say which country's numbers it holds. Whatever
reads as a date, a time or a price is set aside first; in doubt, the rest is redacted. Every pattern
either has a bounded length or never backtracks, so the time is linear in any text.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

from receipts_exp.conversation.chats.names import distinct, phone_digits

EMAIL = "[email]"
PHONE = "[phone]"

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f])"
_EMAIL = re.compile(
    rf"(?:{_LETTER}(?:{_LETTER}|[.%+-]|['’](?=\w)){{0,63}}+|[{_UNSPACED}]{{1,6}}+)[@＠]"
    rf"(?:(?:{_LETTER}|-){{1,63}}+[.．]){{1,8}}(?:xn--[a-z\d-]{{2,24}}|[^\W\d_{_UNSPACED}]{{2,24}})"
)
_ENOUGH_DIGITS = re.compile(r"\d(?:\D{0,4}+\d){6}")

# The patterns below see text as `_plain_characters` leaves it: ASCII digits, spaces, dashes and brackets.
_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:1[89]|20)\d\d"
_DAY_AND_MONTH = rf"(?:{_DAY}[-./]{_MONTH}|{_MONTH}[-./]{_DAY})"
_DATE = (
    rf"(?:{_DAY_AND_MONTH}[-./]{_YEAR}|(?:{_YEAR}|14\d\d)[-./]{_MONTH}[-./]{_DAY}|{_DAY_AND_MONTH}/25\d\d"
    rf"|(?<!\d{{3}} )(?<!\d\) ){_DAY_AND_MONTH}[-./]\d\d|{_DAY}/{_MONTH}|{_MONTH}/{_DAY}|{_MONTH}/{_YEAR})"
)
_DOTTED_TIME = r"(?:[01]?\d|2[0-4])\.[0-5]\d"
_AMOUNT = r"(?:(?>[1-9]\d{0,2}(?:[ .,']\d\d\d?(?!\d)){1,5})(?! \d)|[1-9]\d{0,14}(?:[.,]\d{1,3}){0,5})(?!\d)"
_SIGN = r"[$£¥¢฿\u20a0-\u20c0＄￥￦]"
_CODE = r"(?:usd|eur|gbp|chf|jpy|cny|rmb|inr|idr|vnd|krw|brl|mxn|cop|aud|cad|sek|nok|dkk|pln|rub|rp|rs|kr)"
_UNIT = (
    rf"(?:{_CODE}|euros?|dollars?|pounds?|pesos?|reais|rupees?|rupiah|yen|won|lira|tl|zł|kč|ft|đ|đồng)\b"
    r"|руб|[円元원]|บาท|تومان|ريال"
)
_KEPT = re.compile(
    rf"(?:{_SIGN}|\b{_CODE}\.?) ?{_AMOUNT}(?: ?- ?{_AMOUNT}(?![-. ]\d))?"
    rf"|(?<![\d+])(?:\d\d?:[0-5]\d(?::[0-5]\d(?:\.\d{{1,9}})?)?(?:[+-]\d\d:?\d\d)?(?!\d)"
    rf"|(?<!\d[-./])(?:(?:{_AMOUNT} ?- ?)?{_AMOUNT} ?(?:{_SIGN}(?! ?\d)|{_UNIT})"
    rf"|(?:{_DAY}\.?-)?{_DATE}(?:-{_DATE})?(?![-./]?\d)"
    rf"|(?:{_DOTTED_TIME}-{_DOTTED_TIME}|{_DOTTED_TIME}|[1-9]\d{{0,6}}[.,]\d\d)(?![-./]?\d)))",
    re.IGNORECASE,
)
_RUN = re.compile(r"(?:\(?\+ ?\(?|\()?\d++(?:(?:\) {0,2}[-.]? ?| {0,2}\(| [-/] |[-./_]| {1,2})\d++)*+")
_OTHER_NUMBER = re.compile(
    rf"{_YEAR}(?:[-/ ]{{1,3}}{_YEAR})+"  # years
    rf"|{_DAY} {_MONTH} {_YEAR}|{_MONTH} {_DAY} {_YEAR}|{_YEAR} {_MONTH} {_DAY}"
    rf"|{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[-_ ]?[0-2]\d[0-5]\d[0-5]\d)?"  # 20240131_183000
    rf"|{_YEAR}-{_MONTH}-{_DAY}(?:[-_][0-2]\d(?:[-.][0-5]\d){{1,2}})"
    r"|(?:[01]\d|2[0-4])[03]0 ?- ?(?:[01]\d|2[0-4])[03]0"  # 0900-1730
    r"|[1-9]\d?(?:[ .]\d{3}){2}(?:\.\d\d)?|[1-9]\d{0,2}(?:[ .]\d{3}){1,3}[ .]000"  # thousands
    r"|[1-9]\d{3,4}000|[1-9]\d*00000"  # round amounts
    r"|(?!\d{3}\.\d{4}$|\d{4}\.\d{4}$)(?:0|[1-9]\d*)\.\d+"  # decimals
)
_ROUND_RANGE = re.compile(r"([1-9]\d{0,7}0) ?- ?([1-9]\d{0,7}0)")
_FEWEST_DIGITS, _MOST_DIGITS = 7, 15


def redact(text: str) -> str:
    """The text with `[email]` for each email address and `[phone]` for each phone number."""
    if "@" in text or "＠" in text:
        text = _EMAIL.sub(EMAIL, text)
    if not _ENOUGH_DIGITS.search(text):
        return text
    plain = text if text.isascii() else text.translate(_plain_characters())
    plain = _KEPT.sub(lambda kept: "x" * len(kept[0]), plain)
    pieces, done = [], 0
    for run in _RUN.finditer(plain):
        start = run.start() + (run[0].startswith("(") and ")" not in run[0])
        if _is_phone(plain[start : run.end()]):
            pieces += [text[done:start], PHONE]
            done = run.end()
    return "".join(pieces) + text[done:]


def redact_names(names: Iterable[str]) -> dict[str, str]:
    """A redacted name for each Sender, no two alike. One with nothing left becomes `Person 1`, `Person 2`…"""
    redacted = {name: PHONE if phone_digits(name) else redact(name) for name in names}
    nameless = [name for name, left in redacted.items() if left != name and left in (EMAIL, PHONE)]
    redacted |= {name: f"Person {number}" for number, name in enumerate(nameless, 1)}
    untouched_first = sorted(redacted, key=lambda name: redacted[name] != name)
    return dict(zip(untouched_first, distinct(redacted[name] for name in untouched_first), strict=True))


def count_redactions(before: str, after: str) -> Counter[str]:
    """How many of each placeholder `redact` put into a text."""
    return Counter({mark: after.count(mark) - before.count(mark) for mark in (EMAIL, PHONE)})


def _is_phone(run: str) -> bool:
    groups = re.findall(r"\d+", run)
    lengths = [len(group) for group in groups]
    if sum(lengths) < _FEWEST_DIGITS or max(lengths) > _MOST_DIGITS:
        return False
    if "+" in run:
        return True
    if _OTHER_NUMBER.fullmatch(run):
        return False
    if (span := _ROUND_RANGE.fullmatch(run)) and int(span[1]) < int(span[2]):
        return False
    if max(lengths) <= 2:  # a list of small numbers, unless in the pairs of France or Denmark
        return (run.lstrip("(").startswith("0") and min(lengths[1:]) == 2) or lengths == [2, 2, 2, 2]
    return True


@cache
def _plain_characters() -> dict[int, str]:
    """One ASCII character for each digit, space, dash or invisible mark, so that places stay the same."""
    table = {ord(wide): plain for wide, plain in zip("＋（）．／：−ー", "+()./:--", strict=True)}
    for code in range(0x80, 0x1FC00):
        category = unicodedata.category(chr(code))
        if category == "Nd":
            table[code] = str(int(chr(code)))
        elif category in ("Zs", "Cf", "Pd"):
            table[code] = "-" if category == "Pd" else " "
    return table
