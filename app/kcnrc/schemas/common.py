"""Field types and envelopes that every part of the API shares."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)
from pydantic_core import to_jsonable_python

from kcnrc import limits
from kcnrc.errors import InvalidInput

_MOST_COMPLAINTS = 5
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_ISO_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?|\d{8}T\d{4}(\d\d([.,]\d+)?)?)(Z|[+-]\d\d(:?[0-5]\d)?)", re.ASCII
)


def _plain_text(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("must hold no control characters")
    return unicodedata.normalize("NFC", text)


def _identifier(text: str) -> str:
    if text in (".", "..") or not text.strip():
        raise ValueError("must not be blank, '.' or '..'")
    if len(text) > limits.TEXT_LENGTH:  # Normalising can lengthen it.
        raise ValueError(f"must have at most {limits.TEXT_LENGTH} characters")
    return text


def _from_iso(value: object) -> datetime:
    """Reads ISO 8601 alone. Pydantic would also take Unix seconds, and so 20300101 for a day in 1970."""
    if isinstance(value, datetime):
        return value
    if not (isinstance(value, str) and _ISO_TIME.fullmatch(value.upper())):
        raise ValueError(
            "must be an ISO 8601 time with an offset, such as 2027-03-01T08:00:00+01:00 (in a URL, write + as %2B)"
        )
    return datetime.fromisoformat(value.upper())


def _in_utc(moment: datetime) -> datetime:
    if not 1900 <= moment.year <= 9999:
        raise ValueError("must not be before the year 1900")
    # Payroll systems write "never" as the last day of 9999, which some offsets push past what can be stored.
    return min(moment, datetime(9999, 12, 30, tzinfo=UTC)).astimezone(UTC)


def _known_zone(name: str) -> str:
    if name not in _zone_names():
        raise ValueError("must be a time zone's name, such as Europe/Berlin or UTC")
    return name


@cache
def _zone_names() -> set[str]:
    return available_timezones() - {"localtime"}  # Which may differ between replicas.


def _small_json(value: dict[str, Any]) -> dict[str, Any]:
    try:
        size = len(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
    except ValueError:
        raise ValueError("must hold only finite numbers and valid Unicode") from None
    if size > limits.METADATA_BYTES:
        raise ValueError(f"must be at most {limits.METADATA_BYTES} bytes of JSON")
    return value


Text = Annotated[str, StringConstraints(max_length=limits.TEXT_LENGTH), AfterValidator(_plain_text)]
Identifier = Annotated[
    str,
    StringConstraints(min_length=1, max_length=limits.TEXT_LENGTH),
    AfterValidator(_plain_text),
    AfterValidator(_identifier),
]
Slug = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Moment = Annotated[AwareDatetime, BeforeValidator(_from_iso), AfterValidator(_in_utc)]
TimeZone = Annotated[str, AfterValidator(_known_zone), Field(examples=["Europe/Berlin"])]
Metadata = Annotated[dict[str, Any], AfterValidator(_small_json)]


class Input(BaseModel):
    """Unknown fields are refused: a misspelt `valid_until` must not admit a visitor for ever."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


class NoFields(Input):
    pass


class Page[T](BaseModel):
    items: list[T]
    total: int
    next: str | None = Field(default=None, description="Send as `cursor` for the next page; null on the last.")


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each field of `after` whose value is not the one before, with `from` and `to` as JSON values."""
    return {
        name: to_jsonable_python({"from": before.get(name), "to": value})
        for name, value in after.items()
        if value != before.get(name)
    }


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    code: str = Field(examples=["unreadable_image"])
    detail: str = Field(examples=["image is damaged or cut short; send the whole file again."])


def invalid_fields(errors: Sequence[Mapping[str, Any]]) -> InvalidInput:
    complaints = []
    for error in errors[:_MOST_COMPLAINTS]:
        name = ".".join(str(part)[:40] for part in error["loc"] if part not in ("query", "path", "body")) or "body"
        cause = "no such field" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
        complaints.append(f"{name.encode(errors='replace').decode()}: {cause}")
    return InvalidInput("invalid_field", "; ".join(complaints) + ".")


def validated[M: BaseModel](model: type[M], fields: Any) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(error.errors(include_input=False, include_url=False)) from None
