"""Flags for faces and galleries, and an end to keys that outlived their gallery."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

from kcnrc.store.columns import required

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("faces", required("unrecognisable", sa.Boolean, server_default=sa.false()))
    op.add_column("galleries", sa.Column("next_settings", sa.JSON(none_as_null=True)))
    op.add_column("galleries", required("fell_back", sa.Boolean, server_default=sa.false()))
    op.add_column("galleries", required("screened", sa.Integer, server_default="0"))
    _mark_fallbacks()
    _drop_deleted_galleries()


def _mark_fallbacks() -> None:
    """A gallery that has `classic` features fell back to them, unless an event shows that someone chose them."""
    connection = op.get_bind()
    changes = "SELECT gallery, CAST(detail AS TEXT) FROM events WHERE type IN ('gallery.created', 'gallery.updated')"
    chosen = {name for name, text in connection.execute(sa.text(changes)) if json.loads(text or "{}").get("features")}
    galleries = sa.table("galleries", sa.column("id"), sa.column("features"), sa.column("fell_back"))
    fell_back = sa.and_(galleries.c.features == "classic", galleries.c.id.not_in(chosen))
    connection.execute(galleries.update().where(fell_back).values(fell_back=True))


def _drop_deleted_galleries() -> None:
    """A key's galleries existed when it was made, so one that is missing or newer now has been deleted since."""
    connection = op.get_bind()
    galleries = sa.table("galleries", sa.column("id"), sa.column("created_at", sa.DateTime))
    created = {row.id: row.created_at for row in connection.execute(sa.select(galleries))} | {"default": datetime.min}
    keys = sa.table(
        "keys",
        sa.column("key"),
        sa.column("galleries", sa.JSON),
        sa.column("created_at", sa.DateTime),
        sa.column("revoked_at", sa.DateTime),
    )
    for key in connection.execute(sa.select(keys).where(keys.c.galleries.is_not(None))).all():
        kept = [name for name in key.galleries if created.get(name, datetime.max) <= key.created_at]
        revoked_at = key.revoked_at or (None if kept else datetime.now(UTC).replace(tzinfo=None))
        connection.execute(keys.update().where(keys.c.key == key.key).values(galleries=kept, revoked_at=revoked_at))
