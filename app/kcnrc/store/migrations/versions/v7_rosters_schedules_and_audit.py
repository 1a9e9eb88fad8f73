"""Rosters, schedules, lockdown, snapshots, and what a change changed."""

from collections import defaultdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

from kcnrc.store.columns import RowId, owned_by, required
from kcnrc.store.migrations import create_numbered

revision = "7"
down_revision = "6"


def upgrade() -> None:
    for table, column in (
        ("people", sa.Column("held", sa.JSON)),
        ("people", sa.Column("source", sa.Text)),
        ("people", required("listed", sa.Boolean, server_default=sa.false())),
        ("keys", sa.Column("last_used_at", sa.DateTime)),
        ("doors", required("schedules", sa.JSON, server_default="{}")),
        ("doors", required("snapshot_days", sa.Integer, server_default="0")),
        ("doors", sa.Column("mode_after_lockdown", sa.Text)),
        ("events", sa.Column("other_person", RowId)),
    ):
        op.add_column(table, column)
    has_other = sa.text("other_person IS NOT NULL")
    op.create_index("ix_events_type", "events", ["type", "key"])
    op.create_index(
        "ix_events_other_person", "events", ["other_person"], sqlite_where=has_other, postgresql_where=has_other
    )
    create_numbered(
        "erased_ids",
        owned_by("galleries", "gallery"),
        required("id_digest", sa.LargeBinary),
        required("by_admin", sa.Boolean),
        sa.UniqueConstraint("gallery", "id_digest", name="uq_erased_ids_id"),
    )
    op.create_table(
        "refused_photos",
        owned_by("galleries", "gallery", primary_key=True),
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        required("reason", sa.Text),
        required("revision", sa.BigInteger),
        required("created_at", sa.DateTime, index=True),
    )
    create_numbered(
        "schedules",
        required("id", sa.Text, unique=True),
        sa.Column("name", sa.Text),
        required("timezone", sa.Text),
        required("weekly", sa.JSON),
        required("holidays", sa.JSON),
    )
    create_numbered(
        "private_changes",
        sa.Column("event", sa.Text, sa.ForeignKey("events.id", ondelete="CASCADE"), nullable=False, unique=True),
        owned_by("people", "person", index=True),
        required("changes", sa.LargeBinary),
    )
    create_numbered(
        "snapshots",
        required("event", sa.Text, unique=True),
        owned_by("galleries", "gallery", index=True),
        owned_by("doors", "door"),
        owned_by("people", "person", nullable=True, index=True),
        owned_by("people", "other_person", nullable=True, index=True),
        required("created_at", sa.DateTime),
        required("vector", sa.LargeBinary),
        required("jpeg", sa.LargeBinary),
        sa.Index("ix_snapshots_door", "door", "created_at"),
    )
    _hold_earlier_decisions()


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
