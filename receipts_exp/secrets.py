"""Find tokens, and keep them out of everything that is stored or shown. What is no secret is left alone."""

import base64
import contextlib
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, unquote_plus, urlsplit

MASK = "***"
SHORTEST = 8  # a shorter "token" is a placeholder such as `x`; masking it would garble replies

_URL = re.compile(r"\b[a-z][a-z0-9+.-]{1,30}://[^\s\"'<>]+", re.IGNORECASE)
_SECRET_NAME = re.compile(
    r"(key|token|secret|pass(word|wd|phrase)?|pwd|sig|signature|auth|authorization|credential|cookie|jwt)s?$"
    r"|(^|[\W_])(secret|password)[\W_]|access_key_id$",
    re.IGNORECASE,
)
_HARMLESS_NAME = re.compile(r"cache[\W_]?key$|(bos|eos|pad|stop|unk|special)_tokens?$", re.IGNORECASE)
_TOKEN_SHAPE = re.compile(
    r"^(sk-|hf_|Bearer )\S+$"
    r"|(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{16}"  # 16 letters and digits, mixed
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_RANDOM_RUN = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z0-9]{10}")
"""A token has such a stretch, and a setting such as `SORT_KEY=account_number` has none."""
_ISSUED_TOKENS = {
    "sk-": r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z0-9]{16})[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter
    "sk_live_": r"[A-Za-z0-9]{20,}",  # Stripe
    "hf_": r"[A-Za-z0-9]{30,}",
    "ghp_": r"[A-Za-z0-9]{36,}",
    "gho_": r"[A-Za-z0-9]{36,}",
    "github_pat_": r"\w{40,}",
    "glpat-": r"[\w-]{20,}",
    "AKIA": r"[A-Z0-9]{16}\b",  # Amazon
    "AIza": r"[\w-]{35}",  # Google
    "xox": r"[abprs]-[\w-]{20,}",  # Slack
    "-----BEGIN": r"[A-Z ]* PRIVATE KEY[A-Z ]*-----(?:\s|\\n|[\w-]+: .*|[A-Za-z0-9+/=]{16,})*"
    r"(?:[A-Za-z0-9+/=\s\\]{0,40}-----END[A-Z ]*-----)?",
}
"""For each prefix that an issuer gives its secrets, the pattern of the rest."""
_ISSUED = {
    prefix: re.compile(rf"{prefix}(?<![A-Za-z0-9]{prefix}){rest}", re.ASCII)
    for prefix, rest in _ISSUED_TOKENS.items()
}
_LONGER_THAN_A_WORD = 16

_known: set[str] = set()


def is_secret(name: str, value: str) -> bool:
    """Whether a field, a header or a query parameter holds a secret, by its name or by its value's shape."""
    return _names_a_secret(name) or (value.count(" ") <= 1 and bool(_TOKEN_SHAPE.search(value)))


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


def remember(secret: str) -> None:
    """Mask this text from now on, also as JSON or a URL would spell it."""
    if len(secret) >= SHORTEST:
        _known.update({secret, quote(secret, safe=""), json.dumps(secret)[1:-1], secret.replace("/", r"\/")})


def remember_fields(fields: object, name: str = "") -> list[str]:
    """Mask the secrets among JSON-like fields, at any depth, and give those that are text.

    All that is under a secret's name is secret.
    """
    if isinstance(fields, Mapping):
        named = ((value, name if _names_a_secret(name) else str(key)) for key, value in fields.items())
        return [secret for field in named for secret in remember_fields(*field)]
    if isinstance(fields, list | tuple):
        return [secret for value in fields for secret in remember_fields(value, name)]
    if not isinstance(fields, str | int) or "${" in (text := str(fields).strip()):
        return []  # `${oc.env:KEY}` only says where a secret is
    if _URL.fullmatch(text) and not _names_a_secret(name):
        with contextlib.suppress(ValueError):
            remember_url(text)
    elif is_secret(name, text) and len(text) >= SHORTEST:
        remember(text)
        remember(text.rpartition(" ")[2])  # an endpoint may echo `Bearer abc` as `abc`
        return [text] if isinstance(fields, str) else []
    return []


def remember_url(url: str) -> None:
    """Mask the credentials and the secret query values of an address, wherever they turn up."""
    parts = urlsplit(url)
    credential = parts.password or parts.username or ""
    basic = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    remember(basic if credential else "")  # as the Authorization header spells it
    in_query = (value for name, value in parse_qsl(parts.query) if is_secret(name, value))
    for secret in (credential, unquote(credential), *in_query):
        remember(secret)


def remember_environment() -> None:
    """Mask the tokens that the user keeps in variables, whether or not this run sends them."""
    hugging_face_token()
    for name, value in os.environ.items():
        value = value.strip()
        is_token = (
            len(value) >= _LONGER_THAN_A_WORD
            and _RANDOM_RUN.search(value)
            and not value.startswith(("/", "~"))
        )
        if is_token and _SECRET_VARIABLE.search(name):
            remember(value)


def mask(text: str) -> str:
    """The text without any remembered secret, private key or token of a well-known issuer."""
    return _without(text, _known)


def mask_prompt(text: str) -> str:
    """As `mask`, but a placeholder that could be a word of the text, such as `not-needed`, stays."""
    return _masked_prompt(text, frozenset(_known))


@lru_cache(maxsize=8)  # samples share one long prefix
def _masked_prompt(text: str, known: frozenset[str]) -> str:
    tokens = (secret for secret in known if len(secret) >= _LONGER_THAN_A_WORD or re.search(r"\d", secret))
    return _without(text, tokens)


def mask_issued(text: str) -> str:
    """The text without the secrets that are known by their form. It is the same on every machine."""
    for prefix, pattern in _ISSUED.items():
        if prefix in text:
            text = pattern.sub(MASK, text)
    return text


def may_hold_a_secret(text: str) -> bool:
    """A quick test, which also serves for JSON."""
    return any(start in text for start in (*_known, *_ISSUED))


def _without(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return mask_issued(text)


def mask_fields(value: Any, prepare: Callable[[str], str] = str) -> Any:
    """JSON-like values with every text prepared and masked, and any number that is a secret masked too."""
    if isinstance(value, Mapping):
        return {key: mask_fields(each, prepare) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [mask_fields(each, prepare) for each in value]
    if isinstance(value, str):
        return mask(prepare(value))
    return MASK if isinstance(value, int) and str(value) in _known else value


def scrub(text: str) -> str:
    """As `mask`, and any address loses its credentials and its secret query values too."""

    def clean_parameter(pair: re.Match[str]) -> str:
        return f"{pair[1]}={MASK}" if is_secret(pair[1], unquote_plus(pair[2])) else pair[0]

    def clean(url: re.Match[str]) -> str:
        bare = re.sub(r"(?<=://)[^/]*@", f"{MASK}@", url[0], count=1)
        return re.sub(r"(?<=[?&])([^=&]*)=([^&]*)", clean_parameter, bare)

    return _URL.sub(clean, mask(text))


def read_token(path: Path) -> str:
    """The token in a file; empty if there is none."""
    try:
        return path.expanduser().read_text("utf-8-sig").strip()
    except (OSError, UnicodeError, RuntimeError):
        return ""


def hugging_face_token() -> str:
    """The token from the places where `huggingface_hub` looks, in its order; empty if there is none."""
    home = os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    file = Path(os.path.expandvars(os.environ.get("HF_TOKEN_PATH") or f"{home}/token"))
    variables = (os.environ.get(name, "").strip() for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"))
    token = next(filter(None, variables), "") or read_token(file)
    remember(token)
    return token
