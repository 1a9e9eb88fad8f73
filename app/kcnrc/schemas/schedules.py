"""Weekly hours with holidays."""

import re
from datetime import date
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from kcnrc.schemas.common import Input, Slug, Text, TimeZone

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
MINUTES_A_DAY = 24 * 60


def minutes_of(hours: str) -> tuple[int, int]:
    """The start and the end, from the midnight before the start. An end on the next day is over 1,440."""
    if not (found := re.fullmatch(r"(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)", hours, re.ASCII)):
        raise ValueError("must be hours such as 08:00-18:00")
    start, end = (60 * int(found[group]) + int(found[group + 1]) for group in (1, 3))
    if start >= MINUTES_A_DAY or end > MINUTES_A_DAY or start == end:
        raise ValueError("must be two different times of day; a whole day is 00:00-24:00")
    return start, end if end > start else end + MINUTES_A_DAY


def _checked_hours(hours: str) -> str:
    minutes_of(hours)
    return hours


def _iso_date(value: object) -> date:
    """Pydantic would also take Unix seconds."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", str(value), re.ASCII):
        raise ValueError("must be a date such as 2027-12-25")
    return date.fromisoformat(str(value))


Weekly = Annotated[
    dict[Weekday, Annotated[list[Annotated[str, AfterValidator(_checked_hours)]], Field(max_length=24)]],
    Field(
        description="Local hours, by day. An end before the start is on the next day.",
        examples=[{"mon": ["18:00-22:00"], "fri": ["22:00-06:00"]}],
    ),
]
Holidays = Annotated[
    list[Annotated[date, BeforeValidator(_iso_date)]],
    Field(max_length=2000, description="Closed all day, and in the night that follows."),
]


class ScheduleFields(Input):
    """Omitted fields stay as they are."""

    name: Text | None = None
    timezone: TimeZone = "UTC"
    weekly: Weekly = Field(default={})
    holidays: Holidays = Field(default=[])


class NewSchedule(Input):
    id: Slug = Field(examples=["evenings"])
    name: Text | None = None
    timezone: TimeZone
    weekly: Weekly
    holidays: Holidays = Field(default=[])


class Schedule(BaseModel):
    id: str
    name: str | None
    timezone: str
    weekly: Weekly
    holidays: list[date]
