"""What went wrong with a call, and what to do about it."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from receipts_exp.secrets import scrub

Kind = Literal[
    "network",  # the stream broke or stalled: retry
    "http",  # 408 or 5xx: retry
    "refusal",  # this prompt was declined: fail the sample
    "too-long",  # a prompt that was sent to test the window does not fit: fail the sample
    "rate-limited",  # wait
    "unreachable",  # no connection
    "refused",  # token, credit, model or request: stop the run, unless it is only this prompt
    "oversize",  # the reply ran far past the budget: stop the run
]

_WORDS = {
    402: ("insufficient_quota", "payment_required", "billing", "credits"),
    429: ("rate_limit", "too_many_requests", "resource_unavailable"),
    401: ("invalid_api_key", "authentication", "unauthorized", "permission", "invalid_credentials"),
    404: ("model_not_found", "notfound", "not_found_error"),
    400: ("context_length", "context_size", "invalid_request", "badrequest"),
    503: ("overloaded", "unavailable"),
}
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too (long|large)", re.IGNORECASE)
_SPENT_QUOTA = re.compile(r"PerDay|spend_limit_reached")
_DAILY_LIMIT = re.compile(r"per[ _-]day|daily", re.IGNORECASE)
_SIZES = re.compile(r"Limit:? (\d{1,12})\b.*Requested:? (\d{1,12})\b")
_CURES = {
    401: "Check the token in the variable that `api_key_env` names.",
    402: "Add credit, then run the same command again.",
    403: "Check that the token may use this model.",
    404: "Check the model's `name` and `base_url`.",
}


@dataclass(frozen=True)
class Fault:
    kind: Kind
    message: str
    free: bool = False
    """The endpoint did no work that it could bill."""
    retry_after: float | None = None
    not_an_api: bool = False
    """The address answered 200, but not as a chat endpoint does."""
    no_response: bool = False
    may_be_the_prompt: bool = False
    """Endpoints give this status for a blocked prompt as well as for a request that can never work."""
    is_too_long: bool = False


def from_status(status: int, headers: Mapping[str, str], body: bytes) -> Fault:
    """The fault of a response that is not 200."""
    text = body.decode(errors="replace")
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = text
    if isinstance(parsed, list) and parsed:
        parsed = parsed[0]
    error = (parsed.get("error") or parsed) if isinstance(parsed, dict) else parsed
    return _classify(status, f"HTTP {status}", error, _retry_after(headers))


def from_error(error: Any) -> Fault:
    """The fault of an `error` inside a 200 response. Its code may be a number, a word or missing."""
    fields = error if isinstance(error, dict) else {}
    codes = (str(fields.get(key)) for key in ("code", "status", "status_code", "http_status_code"))
    status = next((int(code) for code in codes if re.fullmatch(r"[45][0-9][0-9]", code)), None)
    if status is None:
        labels = _labels(fields)
        said = re.sub(r"\W+", "_", str(fields.get("message") or error).lower())
        status = next(
            (
                code
                for text in (labels, said)
                for code, words in _WORDS.items()
                if any(w in text for w in words)
            ),
            500,
        )
    return _classify(status, "Error in the stream", error, None)


def quote(text: str) -> str:
    """An endpoint's words on one line, without markup or secrets."""
    if re.match(r"\s*<(!doctype|html|head|body)", text, re.IGNORECASE):
        text = re.sub(r"<[^<>]*>", " ", text)
    return " ".join(scrub(text).encode(errors="replace").decode().split())[:500]


def _labels(fields: dict[str, Any]) -> str:
    metadata = fields.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    labels = fields.get("type"), fields.get("code"), metadata.get("error_type"), metadata.get("reason")
    return " ".join(map(str, (*labels, *metadata))).lower()


def _classify(status: int, where: str, error: Any, retry_after: float | None) -> Fault:
    fields = error if isinstance(error, dict) else {}
    labels = _labels(fields)
    words = quote(str(fields.get("message") or fields.get("detail") or error or "no message"))
    words += _relayed(fields)
    message = f"{where}: {words}"
    if status == 429:
        details = str(fields.get("details"))
        # A daily limit that names a wait is a rolling one, and the wait is worth trying.
        if _SPENT_QUOTA.search(details + words) or (_DAILY_LIMIT.search(words) and retry_after is None):
            cure = "The quota is spent. Run the same command again once it is renewed or raised."
            return Fault("refused", f"{message}\n{cure}", free=True)
        if (sizes := _SIZES.search(words)) and int(sizes[2]) > int(sizes[1]):
            cure = (
                "This one request is larger than the account's limit, so no wait can help. Raise the "
                "account's "
                f"tier, or set the model's `context` to {int(sizes[1]):,} or less, and lower its `budget`."
            )
            return Fault("refused", f"{message}\n{cure}", free=True)
        if retry_after is None and (delay := re.search(r"retryDelay\W+(\d{1,9}(\.\d+)?)s", details)):
            retry_after = float(delay[1])
    if "insufficient_quota" in labels:
        status = 402
    if status == 529 and "overloaded_error" in labels:  # Anthropic's way to turn a request away
        status = 503
    if status == 429 or "in_flight_budget_exhausted" in labels or (status == 503 and retry_after is not None):
        return Fault("rate-limited", message, free=True, retry_after=retry_after)
    too_long = status == 413 or _TOO_LONG.search(f"{labels} {words}")
    if status == 408 or status >= 500:
        return Fault("http", message, free=status in (408, 503))
    if status < 400:
        cure = "Set `base_url` to the address of the API itself."
    elif too_long:
        cure = "Set the model's `context` to the endpoint's window, or lower its `budget`."
    else:
        cure = _CURES.get(status, "Check the model's settings against what this endpoint takes.")
    may_be_the_prompt = status in (400, 403, 422, 451) and not too_long
    return Fault(
        "refused",
        f"{message}\n{cure}",
        free=True,
        may_be_the_prompt=may_be_the_prompt,
        is_too_long=bool(too_long),
    )


def _relayed(fields: dict[str, Any]) -> str:
    """The provider's own error, which OpenRouter passes on beside a message that says little."""
    metadata = fields.get("metadata")
    if not isinstance(metadata, dict) or not (raw := metadata.get("raw")):
        return ""
    provider = metadata.get("provider_name") or "the provider"
    return " " + quote(f"({provider} said: {raw if isinstance(raw, str) else json.dumps(raw)})")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        value = headers.get(name, "")
        try:
            seconds = float(value) * unit
        except ValueError:
            try:
                seconds = parsedate_to_datetime(value).timestamp() - time.time()
            except (ValueError, OverflowError):
                continue
        if math.isfinite(seconds):
            return max(seconds, 0)
    return None
