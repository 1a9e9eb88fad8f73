"""One table for all leases."""

import sqlalchemy as sa
from alembic import op

from kcnrc.store.columns import required

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.create_table(
        "leases",
        sa.Column("name", sa.Text, primary_key=True),
        required("holder", sa.Text),
        required("taken_at", sa.Double),
        required("seconds", sa.Double),
    )
    op.drop_column("galleries", "leased_until")
    op.drop_column("doors", "camera_owner")
    op.drop_column("doors", "camera_lease_until")
