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

DEFAULT_GALLERY = "default"
metadata = MetaData()
_RowId = BigInteger().with_variant(Integer, "sqlite")  # SQLite counts up only in an INTEGER column.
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
    return Table(name, metadata, Column("key", _RowId, primary_key=True), *columns, sqlite_autoincrement=True)


def _owned_by(table: str, name: str, **options: Any) -> Column[int]:
    return Column(name, _RowId, ForeignKey(f"{table}.key", ondelete="CASCADE"), nullable=False, **options)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


keyring = _numbered("keyring", _required("salt", LargeBinary), _required("sealed", LargeBinary))

galleries = _numbered(
    "galleries",
    _required("id", Text, unique=True),
    _required("epoch", Text),  # Replaced when the change log cannot describe a change.
    Column("features", Text),  # Null until the first face, unless it was chosen.
    Column("pipeline", Text),
    Column("next_features", Text),
    Column("next_pipeline", Text),
    Column("switch_error", Text),
    _required("settings", JSON),
    _required("revision", BigInteger, default=0),
    _required("model_version", BigInteger, default=0),
    _required("erased_revision", BigInteger, default=0),
    _required("created_at", UtcDateTime, default=now),
    Column("next_settings", JSON(none_as_null=True)),  # Those that belong to the next features.
    _required("fell_back", Boolean, server_default=false()),  # To `classic`, only because the weights were missing.
    _required("screened", Integer, server_default="0"),  # The version of the check that its faces have passed.
)

people = _numbered(
    "people",
    _owned_by("galleries", "gallery"),
    _required("id_digest", LargeBinary),
    _required("profile", LargeBinary),  # Encrypted: id, name, metadata, consent and their roster's photos.
    _required("active", Boolean),
    _required("groups", JSON),
    Column("valid_from", UtcDateTime),
    Column("valid_until", UtcDateTime),
    Column("retain_until", UtcDateTime, index=True),
    _required("created_at", UtcDateTime, default=now),
    Column("held", JSON(none_as_null=True)),
    Column("source", Text),
    _required("listed", Boolean, server_default=false()),
    UniqueConstraint("gallery", "id_digest", name="uq_people_id"),
    Index("ix_people_gallery", "gallery", "key"),
)

erased_ids = _numbered(
    "erased_ids",
    _owned_by("galleries", "gallery"),
    _required("id_digest", LargeBinary),
    _required("by_admin", Boolean),  # And not by `retain_until`.
    UniqueConstraint("gallery", "id_digest", name="uq_erased_ids_id"),
)

refused_photos = Table(
    "refused_photos",
    metadata,
    _owned_by("galleries", "gallery", primary_key=True),
    _required("digest", LargeBinary, primary_key=True),
    _required("reason", Text),
    _required("revision", BigInteger),  # The gallery's, at the time.
    _required("created_at", UtcDateTime, default=now, index=True),
)

faces = _numbered(
    "faces",
    _required("id", Text, unique=True),
    _required("gallery", _RowId),
    _owned_by("people", "person", index=True),
    _required("source_digest", LargeBinary),
    Column("vector", LargeBinary),  # Encrypted. Null if the gallery's features found no face in the crop.
    _required("created_at", UtcDateTime, default=now),
    _required("unrecognisable", Boolean, server_default=false()),  # It stays stored, but out of the dictionary.
    _required("learned", Boolean, server_default=false()),  # From a match, and not enrolled.
    Index("ix_faces_gallery", "gallery", "key"),
)

# Apart from `faces`, so that loading a gallery reads no image.
crops = Table("crops", metadata, _owned_by("faces", "face", primary_key=True), _required("jpeg", LargeBinary))

next_vectors = Table(
    "next_vectors",
    metadata,
    _owned_by("faces", "face", primary_key=True),
    Column("vector", LargeBinary),
)

strangers = _numbered("strangers", _owned_by("galleries", "gallery", index=True), _required("vector", LargeBinary))

changes = Table(
    "changes",
    metadata,
    _owned_by("galleries", "gallery", primary_key=True),
    _required("revision", BigInteger, primary_key=True),
    _required("face", _RowId),
    _required("person", _RowId),
    _required("added", Boolean),
)

models = Table(
    "models",
    metadata,
    _owned_by("galleries", "gallery", primary_key=True),
    _required("revision", BigInteger),
    _required("arrays", LargeBinary),
)

keys = _numbered(
    "keys",
    _required("id", Text, unique=True),
    _required("digest", LargeBinary, unique=True),
    _required("name", Text),
    _required("role", Text),
    Column("galleries", JSON(none_as_null=True)),
    _required("home_gallery", Text),
    Column("allowed_groups", JSON(none_as_null=True)),
    _required("rotation", Integer, default=0),
    _required("from_environment", Boolean, default=False),
    _required("created_at", UtcDateTime, default=now),
    Column("revoked_at", UtcDateTime),
    Column("door", Text),
    Column("last_used_at", UtcDateTime),
)

schedules = _numbered(
    "schedules",
    _required("id", Text, unique=True),
    Column("name", Text),
    _required("timezone", Text),
    _required("weekly", JSON),
    _required("holidays", JSON),
)

doors = _numbered(
    "doors",
    _required("id", Text, unique=True),
    Column("name", Text),
    _required("gallery", Text),
    Column("allowed_groups", JSON(none_as_null=True)),
    _required("rotation", Integer),
    _required("mode", Text, default="normal"),
    Column("last_heard_at", UtcDateTime),
    # The bucket of its failed attempts, in seconds since 1970.
    _required("failures_drain_at", Double, server_default="0"),
    _required("paused_until", Double, server_default="0"),
    _required("created_at", UtcDateTime, default=now),
    _required("liveness", Text, server_default="enforce"),
    Column("camera", LargeBinary),  # Encrypted.
    Column("zone", JSON(none_as_null=True)),
    Column("min_face", Double),
    Column("camera_status", JSON(none_as_null=True)),
    Column("unlock", LargeBinary),  # Encrypted.
    Column("unlock_error", Text),
    _required("schedules", JSON, server_default="{}"),  # A schedule's id, by group.
    _required("snapshot_days", Integer, server_default="0"),
    Column("mode_after_lockdown", Text),  # Set while a lockdown of all doors holds it.
)

liveness_scores = _numbered(
    "liveness_scores",
    _owned_by("doors", "door", index=True),
    _owned_by("people", "person", index=True),
    _required("score", LargeBinary),  # Encrypted.
)

door_samples = _numbered(
    "door_samples",
    _required("gallery", _RowId),
    Column("door", _RowId, ForeignKey("doors.key", ondelete="CASCADE")),  # Null for the gallery's look-ups.
    _owned_by("people", "person", index=True),
    _required("vector", LargeBinary),  # Encrypted.
    _required("created_at", UtcDateTime, default=now),
    Index("ix_door_samples_door", "gallery", "door"),
)

events = _numbered(
    "events",
    _required("id", Text, unique=True),
    _required("time", UtcDateTime, index=True),
    _required("type", Text),
    Column("gallery", Text),
    Column("key_id", Text),
    Column("person", _RowId, index=True),  # No foreign key: events outlive people, without their names.
    Column("decision", Text),
    Column("reason", Text),
    Column("score", Double),
    Column("threshold", Double),
    Column("model_version", BigInteger),
    Column("detail", JSON(none_as_null=True)),
    Column("door", Text),
    Column("other_person", _RowId),  # Who was recognised, when a verify claimed someone else.
    Index("ix_events_door", "door", "key"),
    Index("ix_events_type", "type", "key"),
    Index("ix_events_other_person", "other_person", sqlite_where=_HAS_OTHER, postgresql_where=_HAS_OTHER),
)

# The changes in an event that name its person, and so go with them.
private_changes = _numbered(
    "private_changes",
    Column("event", Text, ForeignKey("events.id", ondelete="CASCADE"), nullable=False, unique=True),
    _owned_by("people", "person", index=True),
    _required("changes", LargeBinary),  # Encrypted.
)

snapshots = _numbered(
    "snapshots",
    _required("event", Text, unique=True),
    _owned_by("galleries", "gallery", index=True),
    _owned_by("doors", "door"),
    Column("person", _RowId, ForeignKey("people.key", ondelete="CASCADE"), index=True),
    Column("other_person", _RowId, ForeignKey("people.key", ondelete="CASCADE"), index=True),
    _required("created_at", UtcDateTime, default=now),
    _required("vector", LargeBinary),  # Encrypted.
    _required("jpeg", LargeBinary),  # Encrypted.
    Index("ix_snapshots_door", "door", "created_at"),
)

webhooks = _numbered(
    "webhooks",
    _required("id", Text, unique=True),
    _required("target", LargeBinary),  # Encrypted: the URL, which may hold a token, and the signing secret.
    Column("types", JSON(none_as_null=True)),
    Column("galleries", JSON(none_as_null=True)),
    _required("queued_through", _RowId),  # The newest event that has been considered for the outbox.
    Column("last_error", Text),
    _required("created_at", UtcDateTime, default=now),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    _required("holder", Text),
    _required("taken_at", Double),  # In seconds since 1970.
    _required("seconds", Double),
)

outbox = Table(
    "outbox",
    metadata,
    _owned_by("webhooks", "webhook", primary_key=True),
    _owned_by("events", "event", primary_key=True, index=True),
    _required("due", UtcDateTime),
    _required("failures", Integer),
    Index("ix_outbox_due", "webhook", "due"),
)
