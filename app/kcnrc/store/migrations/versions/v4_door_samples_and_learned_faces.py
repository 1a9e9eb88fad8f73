"""What doors keep of their traffic, and a flag for faces that were learned from matches."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"
KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("faces", sa.Column("learned", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "door_samples",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("gallery", KEY, nullable=False),
        sa.Column("door", KEY, sa.ForeignKey("doors.key", ondelete="CASCADE")),
        sa.Column("person", KEY, sa.ForeignKey("people.key", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Index("ix_door_samples_door", "gallery", "door"),
        sqlite_autoincrement=True,
    )
