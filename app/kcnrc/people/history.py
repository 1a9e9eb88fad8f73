"""Saves a person together with the event that says what changed."""

from collections.abc import Collection
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection

from kcnrc.auth.callers import Caller
from kcnrc.people.keeping import erase_faces
from kcnrc.schemas.common import differences
from kcnrc.schemas.consent import is_refusal
from kcnrc.store import people, private_changes
from kcnrc.store.cipher import Cipher
from kcnrc.store.people import PersonRow

_NAMING_NOBODY = ("active", "groups", "valid_from", "valid_until", "retain_until", "source", "listed")


def changes_between(before: PersonRow, after: PersonRow) -> dict[str, dict[str, Any]]:
    """By field, and for metadata by key."""
    keys = before.metadata | after.metadata

    def values(person: PersonRow) -> dict[str, Any]:
        own = {name: getattr(person, name) for name in ("id", "name", *_NAMING_NOBODY, "consent")}
        return own | {f"metadata.{key}": person.metadata.get(key) for key in keys}

    return differences(values(before), values(after))


def record(
    connection: Connection,
    cipher: Cipher,
    caller: Caller,
    kind: str,
    before: PersonRow,
    after: PersonRow,
    given: Collection[str] = (),
    **detail: Any,
) -> None:
    """The event has the new values that name nobody, also of `given` fields that kept theirs."""
    changes = changes_between(before, after)
    fields = sorted({*given, *(name.partition(".")[0] for name in changes)})
    detail |= {name: getattr(after, name) for name in fields if name in _NAMING_NOBODY}
    if after.held != before.held:
        detail["held"] = after.held.model_dump(exclude_defaults=True)
    public = {name: changes.pop(name) for name in _NAMING_NOBODY if name in changes}
    event_id = caller.record(
        connection, kind, after.row_id, fields=fields, changes=public, **to_jsonable_python(detail)
    )
    if changes:
        private_changes.add(connection, cipher, event_id, after.row_id, changes)


def update(
    connection: Connection,
    cipher: Cipher,
    caller: Caller,
    before: PersonRow,
    after: PersonRow,
    given: Collection[str] = (),
) -> None:
    people.save(connection, cipher, caller.gallery.row_id, after)
    record(connection, cipher, caller, "person.updated", before, after, given)
    if is_refusal(after.consent):
        erase_faces(connection, cipher, caller.key, caller.gallery, after, "no_consent")
