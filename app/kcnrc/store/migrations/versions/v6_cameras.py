"""A door's camera and lock."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    for column in (
        sa.Column("camera", sa.LargeBinary()),
        sa.Column("zone", sa.JSON()),
        sa.Column("min_face", sa.Double()),
        sa.Column("camera_owner", sa.Text()),
        sa.Column("camera_lease_until", sa.Double(), nullable=False, server_default="0"),
        sa.Column("camera_status", sa.JSON()),
        sa.Column("unlock", sa.LargeBinary()),
        sa.Column("unlock_error", sa.Text()),
    ):
        op.add_column("doors", column)
