"""Takes away the access that a roster ends. It needs no photo, and no more than an `enroller` key."""

from dataclasses import dataclass, field

from kcnrc.client import Client
from kcnrc.errors import Conflict, InvalidInput, NotFound
from kcnrc.importing.roster import MAY_KEEP_ACCESS, Entry, Refusal, Roster
from kcnrc.importing.upload import fields_over, stored_person
from kcnrc.schemas.people import Person


@dataclass
class Outcome:
    restricted: bool = False
    refusals: list[Refusal] = field(default_factory=list)


def apply_limits(client: Client, roster: Roster, person_id: str, *, dry_run: bool) -> Outcome:
    """Narrows one person's access, and reports what else their rows ask for that no photo will carry."""
    outcome, person = Outcome(), None
    if limits := roster.limits.get(person_id):
        for spelling in sorted(limits.spellings):
            try:
                answer = client.restrict_person(spelling, **limits.fields, dry_run=dry_run)
            except NotFound as error:
                if error.code != "person_not_found":
                    raise
            except (InvalidInput, Conflict) as error:
                reason = error.code if error.code == "person_damaged" else MAY_KEEP_ACCESS
                outcome.refusals.append(Refusal(person_id, "", limits.line, reason, error.detail))
            else:
                person = answer.person
                outcome.restricted |= bool(answer.changed)
    entry = roster.entries.get(person_id)
    if entry and not entry.photos and (detail := _left_undone(person or stored_person(client, person_id), entry)):
        outcome.refusals.append(Refusal(person_id, "", entry.line, "no_photo", detail))
    return outcome


def _left_undone(person: Person | None, entry: Entry) -> str | None:
    if person is None:
        return "The row names no photo, and nobody with this id is enrolled."
    stored = vars(person) | {"groups": set(person.groups)}
    wanted = {name: set(value) if name == "groups" else value for name, value in fields_over(person, entry).items()}
    if differing := [name for name, value in wanted.items() if value != stored[name]]:
        return f"A row without a photo can only take access away. Not applied: {', '.join(differing)}."
    return None
