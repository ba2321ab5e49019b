"""Keep tokens out of everything that is stored or shown."""

import base64
import json
import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

MASK = "***"
SHORTEST = 8  # a shorter "token" is a placeholder such as `x`; masking it would garble replies

_URL = re.compile(r"\b[a-z][a-z0-9+.-]{1,30}://[^\s\"'<>]+", re.IGNORECASE)
_known: set[str] = set()


def remember(secret: str) -> None:
    """Mask this text from now on, also as JSON or a URL would spell it."""
    if len(secret) >= SHORTEST:
        _known.update({secret, quote(secret, safe=""), json.dumps(secret)[1:-1], secret.replace("/", r"\/")})


def remember_url(url: str) -> None:
    """Mask the credentials and query values of an address, wherever they turn up."""
    parts = urlsplit(url)
    credential = parts.password or parts.username or ""
    basic = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    remember(basic if credential else "")  # as the Authorization header spells it
    for secret in (credential, unquote(credential), *(value for _, value in parse_qsl(parts.query))):
        remember(secret)


def mask(text: str) -> str:
    """The text without any remembered secret. Everything else is left as it is."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def scrub(text: str) -> str:
    """As `mask`, and any address loses its credentials and query values too."""

    def clean(url: re.Match[str]) -> str:
        bare = re.sub(r"(?<=://)[^/]*@", f"{MASK}@", url[0], count=1)
        return re.sub(r"([?&][^=&]*=)[^&]*", rf"\1{MASK}", bare)

    return _URL.sub(clean, mask(text))
