"""The audit trail. An event holds no image and no name; it refers to a person by their row id."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, delete, exists, func, insert, or_, select

from kcnrc.store.tables import DEFAULT_GALLERY, events, galleries, keys, now

EventFields = dict[str, Any]  # By column.
_INSERT = insert(events)
# An id is used again when a gallery is made anew. `default` is only ever emptied.
_OF_A_NAMESAKE = exists().where(
    galleries.c.id == events.c.gallery, galleries.c.id != DEFAULT_GALLERY, galleries.c.created_at > events.c.time
)
_PEOPLE = events.c.person, events.c.other_person
_CHANGES_A_PERSON = events.c.type.in_(("person.enrolled", "person.updated", "person.erased"))
_WITH_KEY_NAMES = select(events, keys.c.name.label("key_name")).outerjoin(keys, keys.c.id == events.c.key_id)


def new_id() -> str:
    """A random id that begins with the time, so that the index grows at its end."""
    return f"{time.time_ns() // 10**6:012x}{secrets.token_hex(8)}"


@dataclass(frozen=True)
class EventRow:
    type: str
    gallery: str | None = None
    key_id: str | None = None
    person: int | None = None
    decision: str | None = None
    reason: str | None = None
    score: float | None = None
    threshold: float | None = None
    model_version: int | None = None
    detail: dict[str, Any] | None = None
    door: str | None = None
    other_person: int | None = None
    id: str = field(default_factory=new_id)
    time: datetime = field(default_factory=now)


def add(connection: Connection, new: Sequence[EventRow]) -> None:
    connection.execute(_INSERT, [vars(event) for event in new])


def add_once(connection: Connection, kind: str, gallery_id: str, pairs: Sequence[Sequence[int]]) -> None:
    """Adds an event of that type for each pair of people that has none."""
    known = {*map(tuple, connection.execute(select(*_PEOPLE).where(events.c.type == kind)))} if pairs else set()
    if new := [(first, second) for first, second in pairs if (first, second) not in known]:
        add(connection, [EventRow(kind, gallery_id, person=first, other_person=second) for first, second in new])


@dataclass(frozen=True)
class Selection:
    """A filter on events. A field that is None selects all."""

    equal: dict[str, Any] = field(default_factory=dict)
    galleries: list[str] | None = None
    people: list[int] | None = None
    sequences: list[int] | None = None
    since: datetime | None = None
    until: datetime | None = None
    reads: bool = True  # Of faces and snapshots.

    def narrow(self, statement: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
        among = ((events.c.gallery, self.galleries), (events.c.key, self.sequences))
        return statement.where(
            *(events.c[name] == value for name, value in self.equal.items()),
            *(column.in_(values) for column, values in among if values is not None),
            *([] if self.people is None else [or_(*(column.in_(self.people) for column in _PEOPLE))]),
            *([] if self.galleries is None else [~_OF_A_NAMESAKE]),
            *([] if self.reads else [events.c.type.not_in(("face.read", "snapshot.read"))]),
            *([events.c.time >= self.since] if self.since else []),
            *([events.c.time < self.until] if self.until else []),
        )


def newest_first(connection: Connection, chosen: Selection, most: int, before: int = 0) -> list[EventFields]:
    statement = chosen.narrow(_WITH_KEY_NAMES).order_by(events.c.key.desc()).limit(most)
    return _read(connection, statement.where(events.c.key < before) if before else statement)


def oldest_first(connection: Connection, chosen: Selection, most: int | None, after: int = 0) -> list[EventFields]:
    return _read(
        connection, chosen.narrow(_WITH_KEY_NAMES).where(events.c.key > after).order_by(events.c.key).limit(most)
    )


def _read(connection: Connection, statement: Select[*tuple[Any, ...]]) -> list[EventFields]:
    names = [str(column.name) for column in statement.selected_columns]
    return [dict(zip(names, row, strict=True)) for row in connection.execute(statement).all()]


def count(connection: Connection, chosen: Selection) -> int:
    return int(connection.execute(chosen.narrow(select(func.count()).select_from(events))).scalar_one())


def newest_sequence(connection: Connection) -> int:
    return connection.scalar(select(func.max(events.c.key))) or 0


def people_changed(connection: Connection, gallery_id: str, after: int) -> set[int]:
    """Who was enrolled, changed or erased after that sequence number."""
    found = select(events.c.person).where(_CHANGES_A_PERSON, events.c.key > after, events.c.gallery == gallery_id)
    return set(connection.scalars(found))


def galleries_with_people_changed(connection: Connection, after: int) -> set[str]:
    return set(connection.scalars(select(events.c.gallery).distinct().where(_CHANGES_A_PERSON, events.c.key > after)))


def stored_ids(connection: Connection, ids: Sequence[str]) -> set[str]:
    return set(connection.scalars(select(events.c.id).where(events.c.id.in_(ids))))


def any_before(connection: Connection, moment: datetime) -> bool:
    return connection.scalar(select(events.c.key).where(events.c.time < moment).limit(1)) is not None


def remove_before(connection: Connection, moment: datetime, most: int) -> None:
    old = select(events.c.key).where(events.c.time < moment).limit(most)
    connection.execute(delete(events).where(events.c.key.in_(old)))
