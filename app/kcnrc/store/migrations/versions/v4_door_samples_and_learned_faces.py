"""What doors keep of their traffic, and a flag for faces that were learned from matches."""

import sqlalchemy as sa
from alembic import op

from kcnrc.store.columns import RowId, owned_by, required
from kcnrc.store.migrations import create_numbered

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.add_column("faces", required("learned", sa.Boolean, server_default=sa.false()))
    create_numbered(
        "door_samples",
        required("gallery", RowId),
        owned_by("doors", "door", nullable=True),
        owned_by("people", "person", index=True),
        required("vector", sa.LargeBinary),
        required("created_at", sa.DateTime),
        sa.Index("ix_door_samples_door", "gallery", "door"),
    )
