"""Doors, and one for each working door key."""

import re
import unicodedata

import sqlalchemy as sa
from alembic import op

from kcnrc.store.columns import required
from kcnrc.store.migrations import create_numbered

revision = "3"
down_revision = "2"


def upgrade() -> None:
    doors = create_numbered(
        "doors",
        required("id", sa.Text, unique=True),
        sa.Column("name", sa.Text),
        required("gallery", sa.Text),
        sa.Column("allowed_groups", sa.JSON(none_as_null=True)),
        required("rotation", sa.Integer),
        required("mode", sa.Text),
        sa.Column("last_heard_at", sa.DateTime),
        required("failures_drain_at", sa.Double, server_default="0"),
        required("paused_until", sa.Double, server_default="0"),
        required("created_at", sa.DateTime),
    )
    op.add_column("keys", sa.Column("door", sa.Text))
    op.add_column("events", sa.Column("door", sa.Text))
    _give_keys_doors(doors)
    op.execute(
        "UPDATE events SET door = (SELECT door FROM keys WHERE keys.id = events.key_id) "
        "WHERE key_id IN (SELECT id FROM keys WHERE door IS NOT NULL)"
    )
    op.create_index("ix_events_door", "events", ["door", "key"])
    op.execute("UPDATE doors SET last_heard_at = (SELECT max(time) FROM events WHERE events.door = doors.id)")


def _give_keys_doors(doors: sa.Table) -> None:
    connection, taken = op.get_bind(), set[str]()
    keys = sa.table(
        "keys",
        *map(sa.column, ("key", "name", "role", "home_gallery", "rotation", "revoked_at", "door")),
        *(sa.column(name, sa.JSON(none_as_null=True)) for name in ("galleries", "allowed_groups")),
        sa.column("created_at", sa.DateTime),
    )
    working = sa.select(keys).where(keys.c.role == "door", keys.c.revoked_at.is_(None)).order_by(keys.c.key)
    for key in connection.execute(working).all():
        letters = unicodedata.normalize("NFKD", key.name).encode("ascii", "ignore").decode().lower()
        door_id = stem = "-".join(re.findall("[a-z0-9]+", letters))[:56] or "door"
        for number in range(2, len(taken) + 2):
            door_id = f"{stem}-{number}" if door_id in taken else door_id
        taken.add(door_id)
        own = {name: getattr(key, name) for name in ("name", "allowed_groups", "rotation", "created_at")}
        connection.execute(doors.insert().values(id=door_id, gallery=key.home_gallery, mode="normal", **own))
        galleries = [] if key.galleries == [key.home_gallery] else key.galleries
        moved = {"door": door_id, "galleries": galleries, "allowed_groups": None, "rotation": 0}
        connection.execute(keys.update().where(keys.c.key == key.key).values(moved))
