"""Liveness, enforced at every door, and the scores that each door tightens its threshold from."""

import sqlalchemy as sa
from alembic import op

from kcnrc.store.columns import owned_by, required
from kcnrc.store.migrations import create_numbered

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("doors", required("liveness", sa.Text, server_default="enforce"))
    create_numbered(
        "liveness_scores",
        owned_by("doors", "door", index=True),
        owned_by("people", "person", index=True),
        required("score", sa.LargeBinary),
    )
