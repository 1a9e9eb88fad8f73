"""Who may change which of a person's fields, and whose word stands. Nothing here reads or writes anything."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from kcnrc.errors import Conflict, Forbidden, InvalidInput
from kcnrc.schemas.common import validated
from kcnrc.schemas.consent import is_refusal
from kcnrc.schemas.people import Held, PersonFields
from kcnrc.schemas.rosters import Objection
from kcnrc.schemas.spelling import as_seen, check_spelling
from kcnrc.store.keys import KeyRow
from kcnrc.store.people import PersonRow
from kcnrc.store.tables import now

Updates = dict[str, Any]


def updates_in(fields: PersonFields) -> Updates:
    return {name: value for name, value in fields.given().items() if name in PersonFields.model_fields}


def changed_by_hand(person: PersonRow, updates: Updates, key: KeyRow) -> PersonRow:
    """The person with these updates, if the key may make them."""
    after = replace(undamaged(person), **updates)
    if forbidden := _needing_admin(person, after, key):
        raise Forbidden("role_required", _only_an_admin(forbidden[0]))
    return holding(person, _checked(person, after), updates)


def changed_by_file(person: PersonRow, updates: Updates, key: KeyRow) -> tuple[PersonRow, list[Objection]]:
    """The person with a file's updates, less what is held or the key may not change, and the objections to those."""
    wanted = replace(undamaged(person), **updates)
    metadata = {name: value for name, value in (person.metadata | wanted.metadata).items() if value is not None}
    wanted = replace(
        wanted,
        metadata=metadata if "metadata" in updates else person.metadata,
        groups=person.groups if set(wanted.groups) == set(person.groups) else wanted.groups,
    )
    if is_refusal(person.consent) and not wanted.consent:  # A blank is no consent.
        wanted = replace(wanted, consent=person.consent)
    after, objections = _within_holds(person, _checked(person, wanted), updates)
    least = vars(narrowed(person, vars(after)))
    for field in _needing_admin(person, after, key):
        after = replace(after, **{field: least[field]})
        objections.append(Objection(reason="role_required", detail=_only_an_admin(field)))
    return after, objections


def narrowed(person: PersonRow, limits: Updates) -> PersonRow:
    """Applies each limit only where it takes access away. The end may precede the start, if a hire never comes."""
    groups = person.groups if limits.get("groups") is None else limits["groups"]
    kept = {*groups, *map(as_seen, groups)}  # A stray invisible character must not put someone out of their group.
    is_withdrawal = is_refusal(limits.get("consent")) and not is_refusal(person.consent)
    return replace(
        undamaged(person),
        consent=limits["consent"] if is_withdrawal else person.consent,
        active=person.active and limits.get("active", True),
        groups=[group for group in person.groups if group in kept],
        valid_from=max(filter(None, (person.valid_from, limits.get("valid_from"))), default=None),
        valid_until=min(filter(None, (person.valid_until, limits.get("valid_until"))), default=None),
    )


def loses_access(before: PersonRow, after: PersonRow) -> bool:
    return narrowed(before, vars(after)) != before


def holding(before: PersonRow, after: PersonRow, decided: Collection[str]) -> PersonRow:
    """Notes the access that a decision took away, so that no file gives it back. Giving it back by hand ends that."""
    held, least = before.held, narrowed(before, vars(after))
    dates = {}
    for name in ("valid_from", "valid_until"):
        old, new = getattr(before, name), getattr(after, name)
        is_shortened = before.row_id and getattr(least, name) != old
        dates[name] = new if new != old and (is_shortened or getattr(held, name)) else getattr(held, name)
    return replace(
        after,
        held=Held(
            suspended=not after.active and (held.suspended or "active" in decided),
            without_groups=tuple(sorted({*held.without_groups, *before.groups} - set(after.groups))),
            only_groups=held.only_groups if set(after.groups) <= set(before.groups) else None,
            no_consent=is_refusal(after.consent) and (held.no_consent or "consent" in decided),
            **dates,
        ),
    )


def as_imported(before: PersonRow, after: PersonRow, source: str | None) -> PersonRow:
    """What a one-off import takes from a roster's person is a decision, which that roster must not undo."""
    if source or not before.listed or not loses_access(before, after):
        return after
    return holding(before, after, [name for name in ("active", "consent") if vars(before)[name] != vars(after)[name]])


def check_new_name(field: str, name: str) -> None:
    """Refuses an id or a group that could be mistaken for another."""
    try:
        check_spelling(name)
    except ValueError as error:
        raise InvalidInput("invalid_field", f"{field}: {error}.") from None


def undamaged(person: PersonRow) -> PersonRow:
    if person.damaged:
        detail = "person_id: this person's record is damaged, so they are denied. Erase them and enrol them again."
        raise Conflict("person_damaged", detail)
    return person


def _within_holds(person: PersonRow, wanted: PersonRow, updates: Updates) -> tuple[PersonRow, list[Objection]]:
    held = wanted.held
    groups = [
        group
        for group in wanted.groups
        if group not in held.without_groups and (held.only_groups is None or group in held.only_groups)
    ]
    after = narrowed(wanted, dict(held) | {"active": not held.suspended, "groups": groups})
    conflicts = []
    if held.no_consent and not is_refusal(wanted.consent):
        after = replace(after, consent=person.consent)
        conflicts.append("consent: it was withdrawn by hand, and stays withdrawn.")
    has_left = updates.get("active") is False or (updates.get("valid_until") and updates["valid_until"] <= now())
    if held.suspended and not has_left:
        conflicts.append("active: they were suspended by hand, and stay suspended.")
    if withheld := [repr(group) for group in wanted.groups if group not in groups]:
        conflicts.append(f"groups: a change made by hand keeps them out of {', '.join(withheld)}.")
    for name in ("valid_from", "valid_until"):
        if (moment := getattr(after, name)) != getattr(wanted, name):
            conflicts.append(f"{name}: {moment:%Y-%m-%d %H:%M} UTC was set by hand, and stays.")
        elif name in updates and moment == getattr(held, name):  # The file has caught up, and leads from here on.
            after = replace(after, held=after.held.model_copy(update={name: None}))
    return after, [Objection(reason="conflict", detail=detail) for detail in conflicts]


def _checked(before: PersonRow, after: PersonRow) -> PersonRow:
    """What is stored already is not checked again."""
    if not before.row_id:
        check_new_name("person_id", before.id)
    for group in after.groups:
        if group not in before.groups:
            check_new_name("groups", group)
    new_dates = (after.valid_from, after.valid_until) != (before.valid_from, before.valid_until)
    if new_dates and after.valid_from and after.valid_until and after.valid_until <= after.valid_from:
        raise InvalidInput("invalid_field", "valid_until: must be later than valid_from.")
    if after.retain_until and after.retain_until != before.retain_until and after.retain_until <= now():
        detail = "retain_until: must be in the future. To erase someone now, send DELETE /v1/people/{id}."
        raise InvalidInput("invalid_field", detail)
    if after.metadata != before.metadata:  # A file's is added to what is stored.
        validated(PersonFields, {"metadata": after.metadata})
    return after


def _needing_admin(before: PersonRow, after: PersonRow, key: KeyRow) -> list[str]:
    if key.role == "admin" or not before.row_id:
        return []
    needs_admin = {
        "active": after.active and not before.active,
        "groups": not set(after.groups) <= set(before.groups),
        "valid_from": before.valid_from and (not after.valid_from or after.valid_from < before.valid_from),
        "valid_until": before.valid_until and (not after.valid_until or after.valid_until > before.valid_until),
        "retain_until": after.retain_until != before.retain_until,  # Later widens; earlier erases.
        "consent": before.consent and after.consent not in (before.consent, narrowed(before, vars(after)).consent),
    }
    return [name for name, needed in needs_admin.items() if needed]


def _only_an_admin(field: str) -> str:
    return f"{field}: only an `admin` key may make this change to an enrolled person."
