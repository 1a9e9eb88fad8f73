"""Who may pass. Nothing here reads or writes anything."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from kcnrc.schemas.reasons import Reason
from kcnrc.schemas.schedules import MINUTES_A_DAY, WEEKDAYS, Schedule, minutes_of
from kcnrc.store.people import PersonRow


@dataclass(frozen=True)
class Rules:
    allowed_groups: list[str] | None = None
    lockdown: bool = False
    schedules: Mapping[str, Schedule | None] = field(default_factory=dict)  # By group. None is never open.


def authorise(person: PersonRow | None, rules: Rules, now: datetime) -> Reason | None:
    """The reason to deny the attempt, if there is one. `person` is whoever was recognised."""
    if rules.lockdown:
        return "lockdown"
    if person is None:
        return None
    if denial := person.validity.denial(now):
        return denial
    if rules.allowed_groups is None and not rules.schedules:
        return None
    # Each group can only add hours, so losing one never admits anyone.
    if not (groups := set(person.groups).intersection(rules.allowed_groups or ())):
        return "not_in_group"
    if not any(group not in rules.schedules or is_open(rules.schedules[group], now) for group in groups):
        return "outside_schedule"
    return None


def is_open(schedule: Schedule | None, now: datetime) -> bool:
    """Goes by the clock on the wall, so an hour that the clocks repeat counts twice and one that they skip never."""
    if schedule is None:
        return False
    local = now.astimezone(ZoneInfo(schedule.timezone))
    today, minute = local.date(), 60 * local.hour + local.minute
    return today not in schedule.holidays and any(
        start <= minute_of_day < end
        for day, minute_of_day in ((today, minute), (today - timedelta(days=1), minute + MINUTES_A_DAY))
        if day not in schedule.holidays
        for start, end in map(minutes_of, schedule.weekly.get(WEEKDAYS[day.weekday()], []))
    )
