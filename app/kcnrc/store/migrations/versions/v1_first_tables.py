"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None
KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column("key", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("time", sa.DateTime(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("gallery", sa.Text(), nullable=True),
        sa.Column("key_id", sa.Text(), nullable=True),
        sa.Column("person", KEY, nullable=True),
        sa.Column("decision", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("model_version", sa.BigInteger(), nullable=True),
        sa.Column("detail", sa.JSON(none_as_null=True), nullable=True),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_events_person"), "events", ["person"], unique=False)
    op.create_index(op.f("ix_events_time"), "events", ["time"], unique=False)
    op.create_table(
        "galleries",
        sa.Column("key", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("epoch", sa.Text(), nullable=False),
        sa.Column("features", sa.Text(), nullable=True),
        sa.Column("pipeline", sa.Text(), nullable=True),
        sa.Column("next_features", sa.Text(), nullable=True),
        sa.Column("next_pipeline", sa.Text(), nullable=True),
        sa.Column("switch_error", sa.Text(), nullable=True),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("model_version", sa.BigInteger(), nullable=False),
        sa.Column("erased_revision", sa.BigInteger(), nullable=False),
        sa.Column("leased_until", sa.DateTime(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "keyring",
        sa.Column("key", KEY, nullable=False),
        sa.Column("salt", sa.LargeBinary(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "keys",
        sa.Column("key", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("galleries", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("home_gallery", sa.Text(), nullable=False),
        sa.Column("allowed_groups", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("rotation", sa.Integer(), nullable=False),
        sa.Column("from_environment", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("digest"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "webhooks",
        sa.Column("key", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("target", sa.LargeBinary(), nullable=False),
        sa.Column("types", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("galleries", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("queued_through", KEY, nullable=False),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "changes",
        sa.Column("gallery", KEY, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("face", KEY, nullable=False),
        sa.Column("person", KEY, nullable=False),
        sa.Column("added", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["gallery"], ["galleries.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("gallery", "revision"),
    )
    op.create_table(
        "models",
        sa.Column("gallery", KEY, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["gallery"], ["galleries.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("gallery"),
    )
    op.create_table(
        "outbox",
        sa.Column("webhook", KEY, nullable=False),
        sa.Column("event", KEY, nullable=False),
        sa.Column("due", sa.DateTime(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["event"], ["events.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["webhook"], ["webhooks.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("webhook", "event"),
    )
    op.create_index("ix_outbox_due", "outbox", ["webhook", "due"], unique=False)
    op.create_index(op.f("ix_outbox_event"), "outbox", ["event"], unique=False)
    op.create_table(
        "people",
        sa.Column("key", KEY, nullable=False),
        sa.Column("gallery", KEY, nullable=False),
        sa.Column("id_digest", sa.LargeBinary(), nullable=False),
        sa.Column("profile", sa.LargeBinary(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("groups", sa.JSON(), nullable=False),
        sa.Column("valid_from", sa.DateTime(), nullable=True),
        sa.Column("valid_until", sa.DateTime(), nullable=True),
        sa.Column("retain_until", sa.DateTime(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["gallery"], ["galleries.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("gallery", "id_digest", name="uq_people_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_people_gallery", "people", ["gallery", "key"], unique=False)
    op.create_index(op.f("ix_people_retain_until"), "people", ["retain_until"], unique=False)
    op.create_table(
        "strangers",
        sa.Column("key", KEY, nullable=False),
        sa.Column("gallery", KEY, nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["gallery"], ["galleries.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_strangers_gallery"), "strangers", ["gallery"], unique=False)
    op.create_table(
        "faces",
        sa.Column("key", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("gallery", KEY, nullable=False),
        sa.Column("person", KEY, nullable=False),
        sa.Column("source_digest", sa.LargeBinary(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["person"], ["people.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_faces_gallery", "faces", ["gallery", "key"], unique=False)
    op.create_index(op.f("ix_faces_person"), "faces", ["person"], unique=False)
    op.create_table(
        "crops",
        sa.Column("face", KEY, nullable=False),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["face"], ["faces.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("face"),
    )
    op.create_table(
        "next_vectors",
        sa.Column("face", KEY, nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["face"], ["faces.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("face"),
    )
