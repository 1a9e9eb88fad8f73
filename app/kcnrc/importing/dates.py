"""Dates as spreadsheets write them. What could be read in two ways is never guessed."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Literal

from dateutil import parser

from kcnrc.errors import InvalidInput

DateOrder = Literal["dmy", "mdy"]
_YEAR_LAST = re.compile(r"(\d{1,2})[./-] ?(\d{1,2})[./-] ?\d{2,4}\b")
_UNLIKE_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def order_shown_by(texts: Iterable[str]) -> DateOrder | None:
    """The order that a file's own dates prove, such as 25/03/2027."""
    pairs = [(int(found[1]), int(found[2])) for text in texts if (found := _YEAR_LAST.match(text))]
    day_first, month_first = any(first > 12 for first, _ in pairs), any(second > 12 for _, second in pairs)
    return None if day_first == month_first else "dmy" if day_first else "mdy"


@dataclass(frozen=True)
class DateReader:
    zone: tzinfo | None
    order: DateOrder | None

    def __call__(self, text: str, where: str) -> datetime:
        """A ValueError spoils one row. An InvalidInput concerns the whole file, and an option cures it."""
        numeric = _YEAR_LAST.match(text)
        if (
            numeric
            and not self.order
            and int(numeric[1]) != int(numeric[2])
            and max(int(numeric[1]), int(numeric[2])) <= 12
        ):
            raise InvalidInput(
                "ambiguous_date", f"{where}: {text!r} can be read in two ways; add --date-order dmy or mdy."
            )
        try:
            with warnings.catch_warnings(action="error"):  # An unknown zone name is only a warning to dateutil.
                day_first = bool(numeric) and self.order == "dmy"
                moment, again = (
                    parser.parse(text, default=default, dayfirst=day_first) for default in _UNLIKE_DEFAULTS
                )
        except (ValueError, OverflowError, Warning):
            moment, again = _UNLIKE_DEFAULTS
        swapped = numeric and self.order and moment.day != int(numeric[1 if self.order == "dmy" else 2])
        if moment != again or swapped or (text.isdigit() and len(text) != len("20270331")):
            raise ValueError(f"{text!r} is not a whole date; write it as 2027-03-31 or 2027-03-31 18:00")
        if moment.tzinfo is None and self.zone is None:
            raise InvalidInput(
                "no_timezone", f"{where}: {text!r} has no time zone; add --timezone, such as Europe/Berlin."
            )
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)
