"""Dates in the forms that docs/rosters.md lists. What could be read in two ways is never guessed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import Literal

from kcnrc.errors import InvalidInput

DateOrder = Literal["dmy", "mdy"]
# Not from `calendar`, whose names follow the locale.
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_LAST_SHORT_YEAR = 49  # Past it, 99 is as likely 1999 as a payroll system's "never".

_YEAR, _DAY, _MONTH_NAME = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
_DATES = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<year>(?:19|20|99)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<first>\d\d?)(?P<mark>/|\. ?)(?P<second>\d\d?)(?P=mark){_YEAR}",
    r"(?P<first>\d\d?)-(?P<second>\d\d?)-(?P<year>\d{4})",
    rf"{_DAY}[-/ ]?{_MONTH_NAME},?[-/ ]?{_YEAR}",
    rf"{_MONTH_NAME}[- ]{_DAY},?[- ](?P<year>\d{{4}})",
)
_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)\.?,? )?"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d)(?:[.,](?P<fraction>\d+))?)?(?: ?(?P<half>[ap]m))?"
_ZONE = r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>0?\d|1[0-4])(?::?(?P<minutes>00|30|45))?)?"
_FORMS = [re.compile(rf"{_WEEKDAY}{form}(?:(?:t|,? ){_CLOCK}{_ZONE})?", re.ASCII) for form in _DATES]
Parts = dict[str, str]


def order_shown_by(texts: Iterable[str]) -> DateOrder | None:
    """The order that a file's own dates prove, such as 25/03/2027."""
    numeric = [parts for parts in map(_parts, texts) if "first" in parts and not _may_be_year_first(parts)]
    day_first, month_first = (any(int(parts[name]) > 12 for parts in numeric) for name in ("first", "second"))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


@dataclass(frozen=True)
class DateReader:
    zone: tzinfo | None
    stated_order: DateOrder | None
    shown_order: DateOrder | None = None

    def __call__(self, text: str, where: str) -> datetime:
        """Parses a date. A ValueError spoils one row; an InvalidInput stops the import until an option is given."""
        if not (parts := _parts(text)):
            raise ValueError(f"{text!r} is not a whole date in a known form; write 2027-03-31 or 2027-03-31 18:00")
        try:
            day = _date(parts | self._day_and_month(parts, f"{where}: {text!r}"))
            moment = datetime.combine(day, _time(parts), _offset(parts) or self.zone)
        except ValueError as error:
            raise ValueError(f"{text!r} is not a valid date: {error}") from None
        if moment.tzinfo is None:
            raise InvalidInput(
                "no_timezone", f"{where}: {text!r} has no time zone; add --timezone, such as Europe/Berlin."
            )
        return moment

    def _day_and_month(self, parts: Parts, cell: str) -> Parts:
        if "first" not in parts:
            return {}
        first, second, order = int(parts["first"]), int(parts["second"]), self.stated_order or self.shown_order
        if not self.stated_order and _may_be_year_first(parts):
            cure = "write the year in full, or add --date-order dmy or mdy if it comes last"
            raise InvalidInput("ambiguous_date", f"{cell} may begin or end with its year; {cure}.")
        if not order and first != second and max(first, second) <= 12:
            raise InvalidInput("ambiguous_date", f"{cell} can be read in two ways; add --date-order dmy or mdy.")
        day, month = (first, second) if order == "dmy" or (not order and first > 12) else (second, first)
        return {"day": str(day), "month": str(month)}


def _parts(text: str) -> Parts:
    """The named parts of the form that fits, or none."""
    tidy = " ".join(text.lower().split())
    found = next(filter(None, (form.fullmatch(tidy) for form in _FORMS)), None)
    return {name: part for name, part in found.groupdict().items() if part} if found else {}


def _may_be_year_first(parts: Parts) -> bool:
    return len(parts["first"]) == len(parts["year"]) == 2 and int(parts["second"]) <= 12 and int(parts["year"]) <= 31


def _date(parts: Parts) -> date:
    year, month = int(parts["year"]), parts["month"]
    if len(parts["year"]) == 2:
        if year > _LAST_SHORT_YEAR:
            raise ValueError("its century is unclear, so write the year in full")
        year += 2000
    day = date(year, int(month) if month.isdigit() else _number_of(month, _MONTHS), int(parts["day"]))
    if "weekday" in parts and _number_of(parts["weekday"], _WEEKDAYS) != day.isoweekday():
        raise ValueError(f"{day} falls on another weekday")
    return day


def _number_of(word: str, names: str) -> int:
    for number, name in enumerate(names.split(), 1):
        if name.startswith(word):
            return number
    raise ValueError(f"{word!r} is no English month or weekday")


def _time(parts: Parts) -> time:
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "seconds"))
    if "half" in parts:
        if not 1 <= hour <= 12:
            raise ValueError("with AM or PM the hour must be 1 to 12")
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    return time(hour, minute, second, int(parts.get("fraction", "").ljust(6, "0")[:6]))


def _offset(parts: Parts) -> tzinfo | None:
    """The stated offset. UTC+1 is an hour ahead of UTC, as people mean it, and not behind, as in POSIX."""
    if "sign" not in parts and "utc" not in parts:
        return None
    ahead = timedelta(hours=int(parts.get("hours", 0)), minutes=int(parts.get("minutes", 0)))
    return timezone(-ahead if parts.get("sign") == "-" else ahead)
