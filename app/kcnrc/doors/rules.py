"""Who may pass. Nothing here reads or writes anything."""

from dataclasses import dataclass
from datetime import datetime

from kcnrc.schemas.reasons import Reason
from kcnrc.store.people import PersonRow


@dataclass(frozen=True)
class Rules:
    allowed_groups: list[str] | None = None
    lockdown: bool = False


def authorise(person: PersonRow | None, rules: Rules, now: datetime) -> Reason | None:
    """The reason to deny the attempt, if there is one. `person` is whoever was recognised."""
    if rules.lockdown:
        return "lockdown"
    if person is None:
        return None
    if not person.active:
        return "suspended"
    if person.valid_from and now < person.valid_from:
        return "not_yet_valid"
    if any(end and now >= end for end in (person.valid_until, person.retain_until)):
        return "expired"
    if rules.allowed_groups is not None and set(rules.allowed_groups).isdisjoint(person.groups):
        return "not_in_group"
    return None
