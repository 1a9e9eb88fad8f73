"""Liveness, enforced at every door, and the scores that each door tightens its threshold from."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"
KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("doors", sa.Column("liveness", sa.Text(), nullable=False, server_default="enforce"))
    op.create_table(
        "liveness_scores",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("door", KEY, sa.ForeignKey("doors.key", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("person", KEY, sa.ForeignKey("people.key", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("score", sa.LargeBinary(), nullable=False),
        sqlite_autoincrement=True,
    )
