"""The schema. The column `key` holds a row id, which is internal and never reused; `id` is what users see."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
    text,
)

from kcnrc.store.columns import RowId, owned_by, required

DEFAULT_GALLERY = "default"
metadata = MetaData()
_HAS_OTHER = text("other_person IS NOT NULL")


class UtcDateTime(TypeDecorator[datetime]):
    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


def _numbered(name: str, *columns: Any) -> Table:
    return Table(name, metadata, Column("key", RowId, primary_key=True), *columns, sqlite_autoincrement=True)


keyring = _numbered("keyring", required("salt", LargeBinary), required("sealed", LargeBinary))

galleries = _numbered(
    "galleries",
    required("id", Text, unique=True),
    required("epoch", Text),  # Replaced when the change log cannot describe a change.
    Column("features", Text),  # Null until the first face, unless it was chosen.
    Column("pipeline", Text),
    Column("next_features", Text),
    Column("next_pipeline", Text),
    Column("switch_error", Text),
    required("settings", JSON),
    required("revision", BigInteger, default=0),
    required("model_version", BigInteger, default=0),
    required("erased_revision", BigInteger, default=0),
    required("created_at", UtcDateTime, default=now),
    Column("next_settings", JSON(none_as_null=True)),  # Those that belong to the next features.
    required("fell_back", Boolean, server_default=false()),  # To `classic`, only because the weights were missing.
    required("screened", Integer, server_default="0"),  # The version of the check that its faces have passed.
)

people = _numbered(
    "people",
    owned_by("galleries", "gallery"),
    required("id_digest", LargeBinary),
    required("profile", LargeBinary),  # Encrypted: id, name, metadata, consent and their roster's photos.
    required("active", Boolean),
    required("groups", JSON),
    Column("valid_from", UtcDateTime),
    Column("valid_until", UtcDateTime),
    Column("retain_until", UtcDateTime, index=True),
    required("created_at", UtcDateTime, default=now),
    Column("held", JSON(none_as_null=True)),
    Column("source", Text),
    required("listed", Boolean, server_default=false()),
    Column("suspended_at", UtcDateTime),
    UniqueConstraint("gallery", "id_digest", name="uq_people_id"),
    Index("ix_people_gallery", "gallery", "key"),
)

erased_ids = _numbered(
    "erased_ids",
    owned_by("galleries", "gallery"),
    required("id_digest", LargeBinary),
    required("by_admin", Boolean),  # And not by `retain_until`.
    UniqueConstraint("gallery", "id_digest", name="uq_erased_ids_id"),
)

refused_photos = Table(
    "refused_photos",
    metadata,
    owned_by("galleries", "gallery", primary_key=True),
    required("digest", LargeBinary, primary_key=True),
    required("reason", Text),
    required("revision", BigInteger),  # The gallery's, at the time.
    required("created_at", UtcDateTime, default=now, index=True),
)

faces = _numbered(
    "faces",
    required("id", Text, unique=True),
    required("gallery", RowId),
    owned_by("people", "person", index=True),
    required("source_digest", LargeBinary),
    Column("vector", LargeBinary),  # Encrypted. Null if the gallery's features found no face in the crop.
    required("created_at", UtcDateTime, default=now),
    required("unrecognisable", Boolean, server_default=false()),  # It stays stored, but out of the dictionary.
    required("learned", Boolean, server_default=false()),  # From a match, and not enrolled.
    required("mismatched", Boolean, server_default=false()),  # Left out too, as it is unlike their other faces.
    Index("ix_faces_gallery", "gallery", "key"),
)

# Apart from `faces`, so that loading a gallery reads no image.
crops = Table("crops", metadata, owned_by("faces", "face", primary_key=True), required("jpeg", LargeBinary))

next_vectors = Table(
    "next_vectors", metadata, owned_by("faces", "face", primary_key=True), Column("vector", LargeBinary)
)

strangers = _numbered("strangers", owned_by("galleries", "gallery", index=True), required("vector", LargeBinary))

changes = Table(
    "changes",
    metadata,
    owned_by("galleries", "gallery", primary_key=True),
    required("revision", BigInteger, primary_key=True),
    required("face", RowId),
    required("person", RowId),
    required("added", Boolean),
)

models = Table(
    "models",
    metadata,
    owned_by("galleries", "gallery", primary_key=True),
    required("revision", BigInteger),
    required("arrays", LargeBinary),
)

keys = _numbered(
    "keys",
    required("id", Text, unique=True),
    required("digest", LargeBinary, unique=True),
    required("name", Text),
    required("role", Text),
    Column("galleries", JSON(none_as_null=True)),
    required("home_gallery", Text),
    Column("allowed_groups", JSON(none_as_null=True)),
    required("rotation", Integer, default=0),
    required("from_environment", Boolean, default=False),
    required("created_at", UtcDateTime, default=now),
    Column("revoked_at", UtcDateTime),
    Column("door", Text),
    Column("last_used_at", UtcDateTime),
)

schedules = _numbered(
    "schedules",
    required("id", Text, unique=True),
    Column("name", Text),
    required("timezone", Text),
    required("weekly", JSON),
    required("holidays", JSON),
)

doors = _numbered(
    "doors",
    required("id", Text, unique=True),
    Column("name", Text),
    required("gallery", Text),
    Column("allowed_groups", JSON(none_as_null=True)),
    required("rotation", Integer),
    required("mode", Text, default="normal"),
    Column("last_heard_at", UtcDateTime),
    # The bucket of its failed attempts, in seconds since 1970.
    required("failures_drain_at", Double, server_default="0"),
    required("paused_until", Double, server_default="0"),
    required("created_at", UtcDateTime, default=now),
    required("liveness", Text, server_default="enforce"),
    Column("camera", LargeBinary),  # Encrypted.
    Column("zone", JSON(none_as_null=True)),
    Column("min_face", Double),
    Column("camera_status", JSON(none_as_null=True)),
    Column("unlock", LargeBinary),  # Encrypted.
    Column("unlock_error", Text),
    required("schedules", JSON, server_default="{}"),  # A schedule's id, by group.
    required("snapshot_days", Integer, server_default="0"),
    Column("mode_after_lockdown", Text),  # Set while a lockdown of all doors holds it.
    required("allowance_full_at", Double, server_default="0"),  # See `doors/failures.py`.
)

liveness_scores = _numbered(
    "liveness_scores",
    owned_by("doors", "door", index=True),
    owned_by("people", "person", index=True),
    required("score", LargeBinary),  # Encrypted.
)

door_samples = _numbered(
    "door_samples",
    required("gallery", RowId),
    owned_by("doors", "door", nullable=True),  # Null for the gallery's look-ups.
    owned_by("people", "person", index=True),
    required("vector", LargeBinary),  # Encrypted.
    required("created_at", UtcDateTime, default=now),
    Index("ix_door_samples_door", "gallery", "door"),
)

events = _numbered(
    "events",
    required("id", Text, unique=True),
    required("time", UtcDateTime, index=True),
    required("type", Text),
    Column("gallery", Text),
    Column("key_id", Text),
    Column("person", RowId, index=True),  # No foreign key: events outlive people, without their names.
    Column("decision", Text),
    Column("reason", Text),
    Column("score", Double),
    Column("threshold", Double),
    Column("model_version", BigInteger),
    Column("detail", JSON(none_as_null=True)),
    Column("door", Text),
    Column("other_person", RowId),  # Who was recognised, when a verify claimed someone else.
    Index("ix_events_door", "door", "key"),
    Index("ix_events_type", "type", "key"),
    Index("ix_events_other_person", "other_person", sqlite_where=_HAS_OTHER, postgresql_where=_HAS_OTHER),
)

# The changes in an event that name its person, and so go with them.
private_changes = _numbered(
    "private_changes",
    Column("event", Text, ForeignKey("events.id", ondelete="CASCADE"), nullable=False, unique=True),
    owned_by("people", "person", index=True),
    required("changes", LargeBinary),  # Encrypted.
)

snapshots = _numbered(
    "snapshots",
    required("event", Text, unique=True),
    owned_by("galleries", "gallery", index=True),
    owned_by("doors", "door"),
    owned_by("people", "person", nullable=True, index=True),
    owned_by("people", "other_person", nullable=True, index=True),
    required("created_at", UtcDateTime, default=now),
    required("vector", LargeBinary),  # Encrypted.
    required("jpeg", LargeBinary),  # Encrypted.
    Index("ix_snapshots_door", "door", "created_at"),
)

webhooks = _numbered(
    "webhooks",
    required("id", Text, unique=True),
    required("target", LargeBinary),  # Encrypted: the URL, which may hold a token, and the signing secret.
    Column("types", JSON(none_as_null=True)),
    Column("galleries", JSON(none_as_null=True)),
    required("queued_through", RowId),  # The newest event that has been considered for the outbox.
    Column("last_error", Text),
    required("created_at", UtcDateTime, default=now),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    required("holder", Text),
    required("taken_at", Double),  # In seconds since 1970.
    required("seconds", Double),
)

outbox = Table(
    "outbox",
    metadata,
    owned_by("webhooks", "webhook", primary_key=True),
    owned_by("events", "event", primary_key=True, index=True),
    required("due", UtcDateTime),
    required("failures", Integer),
    Index("ix_outbox_due", "webhook", "due"),
)
