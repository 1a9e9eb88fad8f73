"""How a door is unlocked."""

import json
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from kcnrc.schemas import placeholders
from kcnrc.schemas.addresses import device_address, without_credentials
from kcnrc.schemas.common import Input, Text

LockType = Literal["http", "mqtt", "shelly", "2n", "axis", "unifi", "hikvision"]
_LONGEST_BODY = 8000
_PRESET_FIELDS = {"url", "auth", "token", "verify_tls", "output"}
# The fields that each type takes, and those that it needs.
_FIELDS: dict[LockType, tuple[set[str], set[str]]] = {
    "http": ({"url", "auth", "token", "verify_tls", "method", "headers", "body"}, {"url"}),
    "mqtt": ({"topic", "body"}, set()),
    "shelly": (_PRESET_FIELDS | {"seconds"}, {"url"}),
    "2n": (_PRESET_FIELDS, {"url"}),
    "axis": (_PRESET_FIELDS, {"url", "output"}),
    "unifi": (_PRESET_FIELDS, {"url", "output", "token"}),
    "hikvision": (_PRESET_FIELDS, {"url"}),
}


def _url(url: str) -> str:
    parts = urlsplit(url := device_address(url, ("http", "https")))
    if "{" in (parts.hostname or ""):
        raise ValueError("may hold placeholders only in its path and query")
    placeholders.used_in(f"{placeholders.with_braces(parts.path)}?{parts.query}")
    return url


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", name):
            raise ValueError("must have names of letters, digits and dashes")
        if name.lower() in ("content-length", "transfer-encoding"):
            raise ValueError(f"must not hold {name}, which follows from the body")
        if not re.fullmatch(r"[ -~]{0,4000}", value):
            raise ValueError("must have values of at most 4000 printable ASCII characters")
        placeholders.used_in(value)
    return {name.lower(): value.strip() for name, value in headers.items()}


def _body(body: str | dict[str, Any]) -> str:
    text = body if isinstance(body, str) else json.dumps(body)
    if len(text) > _LONGEST_BODY or re.search("[\ud800-\udfff]", text):
        raise ValueError(f"must be at most {_LONGEST_BODY} characters of valid Unicode")
    placeholders.used_in(text)
    return text


def _topic(topic: str) -> str:
    if not topic or not topic.isprintable() or topic.startswith("$") or {"+", "#"} & set(topic):
        raise ValueError("must be printable text with no + or #, and not start with $")
    if placeholders.used_in(topic) - {"door"}:
        raise ValueError("may hold only the placeholder {door}")
    return topic


class ShownUnlock(BaseModel):
    type: str = Field(default="", description="Empty if the stored lock is damaged.")
    url: str | None = Field(default=None, description="Only its scheme, host and port.")
    method: str | None = None
    topic: str | None = None
    output: int | str | None = None
    seconds: float | None = None
    verify_tls: bool = True


class Unlock(Input):
    """The URL, headers and body may hold `{door}`, `{person_id}`, `{person_name}` and `{event_id}`."""

    model_config = ConfigDict(hide_input_in_errors=True)

    type: LockType = "http"
    url: Annotated[str, Field(max_length=2000), AfterValidator(_url)] | None = Field(
        default=None,
        description="May hold `user:password@`. A preset takes the controller's address, with no path.",
        examples=["http://127.0.0.1:9/open"],
        repr=False,
    )
    auth: Literal["basic", "digest", "bearer"] | None = Field(
        default=None, description="By default Basic or Digest as the controller asks, or bearer with a `token`."
    )
    token: Annotated[str, Field(pattern=r"^[!-~]+$", max_length=4000)] | None = Field(default=None, repr=False)
    verify_tls: bool = Field(default=True, description="False accepts a self-signed certificate.")
    method: Literal["GET", "POST", "PUT", "PATCH"] | None = Field(default=None, description="By default POST.")
    headers: Annotated[dict[str, str], Field(max_length=20), AfterValidator(_headers)] | None = Field(
        default=None, repr=False
    )
    body: Annotated[str | dict[str, Any], AfterValidator(_body)] | None = Field(
        default=None, description="By default JSON with `door`, `person_id` and `event_id`.", repr=False
    )
    topic: Annotated[Text, AfterValidator(_topic)] | None = Field(
        default=None, description="By default `kcnrc/doors/{door}/unlock`."
    )
    output: int | Text | None = Field(
        default=None, description="Which of a preset's switches or doors: its number, Axis token or UniFi id."
    )
    seconds: float | None = Field(default=None, ge=0.1, le=60, description="How long a Shelly stays on; by default 3.")

    @field_validator("method", mode="before")
    @classmethod
    def _in_capitals(cls, method: object) -> object:
        return method.upper() if isinstance(method, str) else method

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        given = self.model_dump(exclude_defaults=True, exclude={"type"}).keys()
        taken, needed = _FIELDS[self.type]
        if extra := given - taken:
            raise ValueError(f"the type `{self.type}` takes no `{min(extra)}`, only {', '.join(sorted(taken))}")
        if missing := needed - given:
            raise ValueError(f"the type `{self.type}` needs {' and '.join(f'`{name}`' for name in sorted(missing))}")
        self._check_credentials()
        self._check_body()
        if "output" in taken:
            self._check_preset()
        return self

    def _check_credentials(self) -> None:
        has_user = "@" in urlsplit(self.url or "").netloc
        if has_user + bool(self.token) + ("authorization" in (self.headers or {})) > 1:
            raise ValueError("give only one of a user in `url`, a `token` and an Authorization header")
        if self.auth == "bearer" and not self.token:
            raise ValueError("`auth` bearer needs a `token`")
        if self.auth in ("basic", "digest") and not has_user:
            raise ValueError(f"`auth` {self.auth} needs user:password@ in `url`")

    def _check_body(self) -> None:
        if not (body := self.body_text):
            return
        if self.method == "GET":
            raise ValueError("the method GET takes no `body`")
        if placeholders.used_in(body) and placeholders.escape_for(self.content_type) is placeholders.in_json_string:
            try:  # Outside a string, no escaping would keep a person's id from being read as JSON.
                json.loads(placeholders.filled(body, dict.fromkeys(placeholders.NAMES, "x"), str))
            except ValueError, RecursionError:
                raise ValueError("`body` must be valid JSON, with each placeholder inside quotes") from None

    def _check_preset(self) -> None:
        parts = urlsplit(self.url or "")
        if parts.path != "/" or parts.query:
            raise ValueError(f"the type `{self.type}` adds the path itself; end `url` after the host and port")
        if self.type in ("axis", "unifi"):
            if not re.fullmatch(r"\w[\w.: -]*", str(self.output)):
                raise ValueError("`output` must be the door's token or id, as the controller lists it")
        elif self.output is not None and not re.fullmatch(r"[0-9]{1,3}", str(self.output)):
            raise ValueError("`output` must be the number of the switch or door, from 0 to 999")

    @property
    def body_text(self) -> str | None:
        """An object has become its JSON."""
        return None if self.body is None else str(self.body)

    @property
    def content_type(self) -> str:
        own = placeholders.JSON if self.body_text is None else placeholders.content_type_of(self.body_text)
        return (self.headers or {}).get("content-type", own)

    def shown(self) -> ShownUnlock:
        public = self.model_dump(include=ShownUnlock.model_fields.keys() - {"url"})
        return ShownUnlock(**public, url=self.url and without_credentials(self.url))


class UnlockResult(BaseModel):
    unlocked: bool = Field(description="Whether the controller, or the MQTT broker, confirmed the call.")
    error: str | None
    status: int | None = Field(description="The controller's HTTP status.")
    milliseconds: int = Field(description="From the decision to the answer.")
    event_id: str = Field(description="Of the `door.unlocked` or `door.unlock_failed` event.")
