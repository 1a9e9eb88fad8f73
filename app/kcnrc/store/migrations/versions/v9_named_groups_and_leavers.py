"""Doors with schedules name their groups. Also a suspension's date, a door's allowance, and mismatched faces."""

import logging
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

from kcnrc.store.events import new_id
from kcnrc.store.tables import UtcDateTime, now

revision = "9"
down_revision = "8"
log = logging.getLogger(__name__)


def _table(name: str, plain: str, json: str = "", times: str = "") -> sa.TableClause:
    kinds: dict[str, Any] = dict.fromkeys(plain.split()) | dict.fromkeys(json.split(), sa.JSON)
    kinds |= dict.fromkeys(times.split(), UtcDateTime)
    return sa.table(name, *(sa.column(column, kind) for column, kind in kinds.items()))


galleries = _table("galleries", "key id")
people = _table("people", "key gallery", json="groups", times="suspended_at")
doors = _table("doors", "id gallery", json="allowed_groups schedules")
keys = _table("keys", "door revoked_at", json="galleries")
events = _table("events", "id type gallery person door", json="detail", times="time")


def upgrade() -> None:
    op.add_column("doors", sa.Column("allowance_full_at", sa.Double, nullable=False, server_default="0"))
    op.add_column("faces", sa.Column("mismatched", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("people", sa.Column("suspended_at", sa.DateTime))
    op.get_bind().execute(sa.update(people).where(sa.text("NOT active")).values(suspended_at=now()))
    op.execute("UPDATE galleries SET screened = 0")  # The next start then looks for refusals of consent.
    _name_groups(op.get_bind())


def _name_groups(connection: sa.Connection) -> None:
    """Gives such a door the groups in use. Whoever has none loses it, and gets an event."""
    lost: dict[tuple[str, int], list[str]] = defaultdict(list)
    for door in connection.execute(sa.select(doors)).all():
        if door.allowed_groups is not None or not door.schedules:
            continue
        known = _people_at(connection, door)
        groups = sorted({*door.schedules, *(group for person in known for group in person.groups)})
        connection.execute(sa.update(doors).where(doors.c.id == door.id).values(allowed_groups=groups))
        changes = {"allowed_groups": {"from": None, "to": groups}}
        _record(connection, "door.updated", {"changes": changes}, gallery=door.gallery, door=door.id)
        for person in (without_group := [person for person in known if not person.groups]):
            lost[person.id, person.key].append(door.id)
        log.warning(
            "Door %s has schedules, so it now admits only the groups in use. People without a group, who lose it: %d. "
            "`person.shut_out` events name them.",
            door.id,
            len(without_group),
        )
    for (gallery, person), door_ids in lost.items():
        _record(connection, "person.shut_out", {"doors": door_ids}, gallery=gallery, person=person)


def _people_at(connection: sa.Connection, door: Any) -> list[Any]:
    """Those of its gallery, and of any other that its keys reach."""
    reached = list(
        connection.scalars(sa.select(keys.c.galleries).where(keys.c.door == door.id, keys.c.revoked_at.is_(None)))
    )
    found = sa.select(people.c.key, people.c.groups, galleries.c.id).where(people.c.gallery == galleries.c.key)
    if None not in reached:
        found = found.where(galleries.c.id.in_({door.gallery}.union(*reached)))
    return list(connection.execute(found))


def _record(connection: sa.Connection, kind: str, detail: dict[str, Any], **about: Any) -> None:
    detail |= {"cause": "named_groups"}
    connection.execute(sa.insert(events).values(id=new_id(), time=now(), type=kind, detail=detail, **about))
