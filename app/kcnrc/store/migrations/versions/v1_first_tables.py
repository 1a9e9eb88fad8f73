"""The first tables."""

import sqlalchemy as sa
from alembic import op

from kcnrc.store.columns import RowId, owned_by, required
from kcnrc.store.migrations import create_numbered

revision = "1"
down_revision = None


def upgrade() -> None:
    create_numbered(
        "events",
        required("id", sa.Text, unique=True),
        required("time", sa.DateTime, index=True),
        required("type", sa.Text),
        *(sa.Column(name, sa.Text) for name in ("gallery", "key_id")),
        sa.Column("person", RowId, index=True),
        *(sa.Column(name, sa.Text) for name in ("decision", "reason")),
        *(sa.Column(name, sa.Double) for name in ("score", "threshold")),
        sa.Column("model_version", sa.BigInteger),
        sa.Column("detail", sa.JSON),
    )
    create_numbered(
        "galleries",
        required("id", sa.Text, unique=True),
        required("epoch", sa.Text),
        *(sa.Column(name, sa.Text) for name in ("features", "pipeline", "next_features", "next_pipeline")),
        sa.Column("switch_error", sa.Text),
        required("settings", sa.JSON),
        *(required(name, sa.BigInteger) for name in ("revision", "model_version", "erased_revision")),
        sa.Column("leased_until", sa.DateTime),
        required("created_at", sa.DateTime),
    )
    create_numbered("keyring", required("salt", sa.LargeBinary), required("sealed", sa.LargeBinary))
    create_numbered(
        "keys",
        required("id", sa.Text, unique=True),
        required("digest", sa.LargeBinary, unique=True),
        *(required(name, sa.Text) for name in ("name", "role")),
        sa.Column("galleries", sa.JSON),
        required("home_gallery", sa.Text),
        sa.Column("allowed_groups", sa.JSON),
        required("rotation", sa.Integer),
        required("from_environment", sa.Boolean),
        required("created_at", sa.DateTime),
        sa.Column("revoked_at", sa.DateTime),
    )
    create_numbered(
        "webhooks",
        required("id", sa.Text, unique=True),
        required("target", sa.LargeBinary),
        *(sa.Column(name, sa.JSON) for name in ("types", "galleries")),
        required("queued_through", RowId),
        sa.Column("last_error", sa.Text),
        required("created_at", sa.DateTime),
    )
    op.create_table(
        "changes",
        owned_by("galleries", "gallery", primary_key=True),
        required("revision", sa.BigInteger, primary_key=True),
        *(required(name, RowId) for name in ("face", "person")),
        required("added", sa.Boolean),
    )
    op.create_table(
        "models",
        owned_by("galleries", "gallery", primary_key=True),
        required("revision", sa.BigInteger),
        required("arrays", sa.LargeBinary),
    )
    op.create_table(
        "outbox",
        owned_by("webhooks", "webhook", primary_key=True),
        owned_by("events", "event", primary_key=True, index=True),
        required("due", sa.DateTime),
        required("failures", sa.Integer),
        sa.Index("ix_outbox_due", "webhook", "due"),
    )
    create_numbered(
        "people",
        owned_by("galleries", "gallery"),
        *(required(name, sa.LargeBinary) for name in ("id_digest", "profile")),
        required("active", sa.Boolean),
        required("groups", sa.JSON),
        *(sa.Column(name, sa.DateTime) for name in ("valid_from", "valid_until")),
        sa.Column("retain_until", sa.DateTime, index=True),
        required("created_at", sa.DateTime),
        sa.UniqueConstraint("gallery", "id_digest", name="uq_people_id"),
        sa.Index("ix_people_gallery", "gallery", "key"),
    )
    create_numbered("strangers", owned_by("galleries", "gallery", index=True), required("vector", sa.LargeBinary))
    create_numbered(
        "faces",
        required("id", sa.Text, unique=True),
        required("gallery", RowId),
        owned_by("people", "person", index=True),
        required("source_digest", sa.LargeBinary),
        sa.Column("vector", sa.LargeBinary),
        required("created_at", sa.DateTime),
        sa.Index("ix_faces_gallery", "gallery", "key"),
    )
    op.create_table("crops", owned_by("faces", "face", primary_key=True), required("jpeg", sa.LargeBinary))
    op.create_table("next_vectors", owned_by("faces", "face", primary_key=True), sa.Column("vector", sa.LargeBinary))
