"""Rosters, schedules, lockdown, snapshots, and what a change changed."""

from collections import defaultdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"
KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for table, column in (
        ("people", sa.Column("held", sa.JSON())),
        ("people", sa.Column("source", sa.Text())),
        ("people", sa.Column("listed", sa.Boolean(), nullable=False, server_default=sa.false())),
        ("keys", sa.Column("last_used_at", sa.DateTime())),
        ("doors", sa.Column("schedules", sa.JSON(), nullable=False, server_default="{}")),
        ("doors", sa.Column("snapshot_days", sa.Integer(), nullable=False, server_default="0")),
        ("doors", sa.Column("mode_after_lockdown", sa.Text())),
        ("events", sa.Column("other_person", KEY)),
    ):
        op.add_column(table, column)
    has_other = sa.text("other_person IS NOT NULL")
    op.create_index("ix_events_type", "events", ["type", "key"])
    op.create_index(
        "ix_events_other_person", "events", ["other_person"], sqlite_where=has_other, postgresql_where=has_other
    )
    _numbered(
        "erased_ids",
        _reference("gallery", "galleries", nullable=False),
        sa.Column("id_digest", sa.LargeBinary(), nullable=False),
        sa.Column("by_admin", sa.Boolean(), nullable=False),
        sa.UniqueConstraint("gallery", "id_digest", name="uq_erased_ids_id"),
    )
    op.create_table(
        "refused_photos",
        _reference("gallery", "galleries", primary_key=True),
        sa.Column("digest", sa.LargeBinary(), primary_key=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False, index=True),
    )
    _numbered(
        "schedules",
        sa.Column("id", sa.Text(), nullable=False, unique=True),
        sa.Column("name", sa.Text()),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("weekly", sa.JSON(), nullable=False),
        sa.Column("holidays", sa.JSON(), nullable=False),
    )
    _numbered(
        "private_changes",
        sa.Column("event", sa.Text(), sa.ForeignKey("events.id", ondelete="CASCADE"), nullable=False, unique=True),
        _reference("person", "people", nullable=False, index=True),
        sa.Column("changes", sa.LargeBinary(), nullable=False),
    )
    _numbered(
        "snapshots",
        sa.Column("event", sa.Text(), nullable=False, unique=True),
        _reference("gallery", "galleries", nullable=False, index=True),
        _reference("door", "doors", nullable=False),
        _reference("person", "people", index=True),
        _reference("other_person", "people", index=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.Index("ix_snapshots_door", "door", "created_at"),
    )
    _hold_earlier_decisions()


def _numbered(name: str, *columns: Any) -> None:
    op.create_table(name, sa.Column("key", KEY, primary_key=True), *columns, sqlite_autoincrement=True)


def _reference(name: str, table: str, **options: Any) -> sa.Column[int]:
    return sa.Column(name, KEY, sa.ForeignKey(f"{table}.key", ondelete="CASCADE"), **options)


def _hold_earlier_decisions() -> None:
    """Every suspension counts as set by hand, as do the groups and dates that a PATCH set and that still stand."""
    connection = op.get_bind()
    dates = [sa.column(name, sa.DateTime) for name in ("valid_from", "valid_until")]
    people = sa.table(
        "people",
        sa.column("key"),
        sa.column("active", sa.Boolean),
        sa.column("groups", sa.JSON),
        sa.column("held", sa.JSON),
        *dates,
    )
    events = sa.table("events", *map(sa.column, ("key", "type", "person")), sa.column("detail", sa.JSON))
    patched: dict[int, dict[str, Any]] = defaultdict(dict)
    updates = sa.select(events.c.person, events.c.detail).where(events.c.type == "person.updated")
    for person, detail in connection.execute(updates.order_by(events.c.key)):
        patched[person] |= detail or {}
    concerned = ~people.c.active | people.c.key.in_(updates.with_only_columns(events.c.person))
    for person in connection.execute(sa.select(people).where(concerned)).mappings().all():
        by_hand = patched[person["key"]]
        held: dict[str, Any] = {} if person["active"] else {"suspended": True}
        if by_hand.get("groups") == person["groups"]:
            held["only_groups"] = person["groups"]
        for name in ("valid_from", "valid_until"):
            if by_hand.get(name) and datetime.fromisoformat(by_hand[name]).replace(tzinfo=None) == person[name]:
                held[name] = by_hand[name]
        if held:
            connection.execute(sa.update(people).where(people.c.key == person["key"]).values(held=held))
