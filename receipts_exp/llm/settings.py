"""A model at an endpoint, and how long to wait for it."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationInfo, field_validator, model_validator

from receipts_exp import secrets
from receipts_exp.errors import InputError
from receipts_exp.loopback import is_loopback
from receipts_exp.price import Price
from receipts_exp.settings import Settings

# `extra_body` may not set these: each has a key of its own, or could raise the bill past the reservation.
_OWN_FIELDS = {
    *("model", "messages", "stream", "max_tokens", "max_completion_tokens", "reasoning_effort"),
    *("n", "best_of", "n_predict", "max_new_tokens"),
}
_FRAMING_HEADERS = ("content-length", "transfer-encoding")
TokenCount = Annotated[int, Field(gt=0, le=10**12)]


class Timeouts(Settings):
    connect: PositiveFloat
    stall: PositiveFloat
    total: PositiveFloat


class ModelSettings(Settings):
    name: Annotated[str, Field(min_length=1)]
    base_url: str
    api_key_env: str | None
    api_key_file: Path | None
    effort: str | None
    efforts: tuple[str, ...]
    budget: TokenCount
    max_budget: TokenCount | None
    budget_field: Literal["max_completion_tokens", "max_tokens"]
    context: TokenCount
    response_format: Literal["json_schema", "json_object"] | None
    temperature: NonNegativeFloat | None
    seed: int | None
    extra_body: dict[str, Any]
    session_header: str | None
    preset: str | None = None
    protocol: Literal["openai", "anthropic"] = "openai"
    takes_temperature: bool | Literal["without_reasoning"] = True
    takes_tools: bool | Literal["without_reasoning"] = True
    schema_omits: tuple[str, ...] = ()
    cache_marker: Literal["prompt_cache_breakpoint", "cache_control"] | None = None
    tier: str | None = None
    store: bool | None = None
    headers: dict[str, str | None] = Field(default_factory=dict)
    extra_tool_call: dict[str, Any] = Field(default_factory=dict)
    price: Price
    chosen_by: Literal["user", "default", "run"] = "user"
    """For a judge: `run` means that the run's own model stands in for the default one."""

    @field_validator("extra_body", "headers", mode="before")
    @classmethod
    def _remember_secrets(cls, fields: object) -> object:
        secrets.remember_fields(fields)
        return fields

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str | None]) -> dict[str, str | None]:
        headers = {name: value and value.strip() for name, value in headers.items()}
        for name, value in headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
                raise ValueError(f"'{name}' is no header name; use letters, digits and hyphens")
            if name.lower() in _FRAMING_HEADERS:
                raise ValueError(f"{name} is set for each request; remove it")
            if value and not (value.isascii() and value.isprintable()):
                raise ValueError(f"the value of {name} may hold only printable ASCII characters")
        return headers

    @field_validator("price")
    @classmethod
    def _at_the_asked_tier(cls, price: Price, info: ValidationInfo) -> Price:
        tier = info.data.get("extra_body", {}).get("service_tier", info.data.get("tier"))
        region = "us" if info.data.get("protocol") == "anthropic" else None
        return price.model_copy(update={"asked_tier": tier and str(tier), "possible_region": region})

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        url = url.strip()
        try:
            secrets.remember_url(url)
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"[\s\x00-\x1f]", url):
            raise ValueError("must be an address like https://host/v1 or http://localhost:8080/v1")
        return url

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name and name not in os.environ and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[a-z_]+", name):
            raise ValueError("must be the name of an environment variable, such as HF_TOKEN, not the token")
        return name or None

    @model_validator(mode="after")
    def _is_allowed(self) -> Self:
        if self.effort is not None and self.effort not in self.efforts:
            allowed = ", ".join([*self.efforts, "null"])
            raise ValueError(f"effort={self.effort} is not allowed for {self.name}; choose from {allowed}")
        if self.max_budget is not None and self.budget > self.max_budget:
            raise ValueError(f"budget={self.budget} is past this model's max_budget of {self.max_budget}")
        if self.temperature and self.sent_temperature is None:
            when = " when it reasons" if self.takes_temperature else ""
            raise ValueError(
                f"temperature={self.temperature:g} is not allowed: {self.name} refuses a temperature{when}. "
                "Set temperature=null, or takes_temperature=true if this endpoint does take one"
            )
        if self.protocol == "anthropic" and self.seed is not None:
            raise ValueError("Anthropic's protocol has no seed; set seed=null")
        if self.protocol == "anthropic" and self.response_format == "json_object":
            raise ValueError(
                "Anthropic's protocol has no json_object; set response_format=json_schema or null"
            )
        if clash := sorted(_OWN_FIELDS & self.extra_body.keys()):
            raise ValueError(f"extra_body may not set {', '.join(clash)}: the cap could not allow for it")
        secrets.remember(self.token())
        return self

    def token(self) -> str:
        """The token from the environment, else from its file; empty if there is none."""
        if self.api_key_env is None:
            return ""
        token = os.environ.get(self.api_key_env, "").strip()
        if self.api_key_file is not None:
            return token or secrets.read_token(self.api_key_file)
        return secrets.hugging_face_token() if self.api_key_env == "HF_TOKEN" else token

    @property
    def sent_temperature(self) -> float | None:
        """None for a model that refuses one. A task may ask any model for 0, and that is then left out."""
        return self.temperature if self._takes(self.takes_temperature) else None

    def check_tools(self, role: str) -> None:
        if not self._takes(self.takes_tools):
            cure = f"{role}.effort=none, " * bool(self.takes_tools and "none" in self.efforts)
            raise InputError(
                f"{self.name} refuses tools{f' at {role}.effort={self.effort}' * bool(self.takes_tools)}. "
                f"Set {cure}agent=single, or {role}.takes_tools=true if this endpoint does take them."
            )

    def _takes(self, rule: bool | str) -> bool:
        """With no effort given, a model that has efforts reasons: OpenAI then uses `medium`."""
        if rule == "without_reasoning":
            return self.effort == "none" or not self.efforts
        return bool(rule)

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def is_local(self) -> bool:
        return is_loopback(self.host)

    def identity(self) -> dict[str, object]:
        """The settings that can change a reply. Unset ones are left out."""
        values: dict[str, object] = {
            "model": self.name,
            "effort": self.effort,
            "budget": self.budget,
            "temperature": self.temperature,
            "seed": self.seed,
            "response_format": self.response_format,
            "extra_body": self.extra_body or None,
        }
        return {key: value for key, value in values.items() if value is not None}
