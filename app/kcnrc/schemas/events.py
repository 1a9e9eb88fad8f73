"""Events, and the webhooks that deliver them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, HttpUrl

from kcnrc.schemas.addresses import not_link_local
from kcnrc.schemas.common import Identifier, Input, Moment, Slug, TimeZone
from kcnrc.schemas.people import NOTHING_HELD, Held, Person
from kcnrc.schemas.reasons import Decision

EventType = Literal[
    "identify",
    "verify",
    "compare",
    "person.enrolled",
    "person.updated",
    "person.erased",
    "person.exported",
    "person.shut_out",
    "person.duplicate_suspected",
    "face.erased",
    "face.read",
    "snapshot.read",
    "face.flagged",
    "face.learned",
    "strangers.added",
    "strangers.erased",
    "gallery.created",
    "gallery.updated",
    "gallery.switched",
    "gallery.deleted",
    "model.reloaded",
    "door.created",
    "door.updated",
    "door.deleted",
    "door.liveness_reset",
    "door.unlocked",
    "door.unlock_failed",
    "schedule.created",
    "schedule.updated",
    "schedule.deleted",
    "lockdown.started",
    "lockdown.lifted",
    "camera.dropped",
    "camera.returned",
    "key.created",
    "key.revoked",
    "key.limited",
    "webhook.created",
    "webhook.deleted",
    "secret.rotated",
    "backup.restored",
]


class Event(BaseModel):
    id: str
    sequence: int = Field(description="Grows in the order in which events were stored.")
    time: datetime
    type: str
    gallery: str | None
    key_id: str | None = Field(description="Null for what the service or its host did.")
    key_name: str | None
    person_id: str | None = Field(description="Looked up on reading, so null once the person is erased.")
    person_ref: int | None = Field(description="The same for all of one person's events, and never reused.")
    decision: str | None
    reason: str | None
    score: float | None
    threshold: float | None
    model_version: int | None
    detail: dict[str, Any] | None = Field(description="Of a change, `changes` has `from` and `to` by field.")
    door: str | None = None
    person_name: str | None = Field(default=None, description="Looked up on reading, and never sent to webhooks.")
    other_person_id: str | None = Field(default=None, description="Who was recognised, if a verify claimed another.")
    other_person_name: str | None = None
    has_snapshot: bool = False


class EventFilter(Input):
    gallery: Slug | None = Field(default=None, description="By default all that the key may use.")
    id: Slug | None = None
    type: EventType | None = None
    decision: Decision | None = None
    person_id: Identifier | None = None
    key_id: Slug | None = None
    door: Slug | None = None
    reads: bool = Field(default=True, description="False leaves out `face.read` and `snapshot.read`.")
    since: Moment | None = None
    until: Moment | None = Field(default=None, description="Exclusive.")


class EventExport(EventFilter):
    timezone: TimeZone = Field(default="UTC", description="For the column `time`.")


class EventPaging(EventFilter):
    limit: int = Field(default=100, ge=1, le=1000)
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,18}$")


class ExportedFace(BaseModel):
    id: str
    vector: list[float] | None
    jpeg_base64: str | None


class PersonExport(BaseModel):
    gallery: str
    pipeline: str | None
    person: Person
    held: Held = NOTHING_HELD
    faces: list[ExportedFace]
    door_vectors: list[list[float]] = Field(default=[], description="What doors keep of them to set thresholds.")
    liveness_scores: list[float] = Field(default=[], description="Their usual one at each door that keeps it.")
    events: list[Event]


class NewWebhook(Input):
    url: Annotated[HttpUrl, AfterValidator(not_link_local)] = Field(examples=["https://doors.example.org/events"])
    types: list[EventType] | None = Field(default=None, min_length=1, max_length=50, description="Null sends all.")
    galleries: list[Slug] | None = Field(default=None, min_length=1, max_length=100, description="Null sends all.")


class Webhook(BaseModel):
    id: str
    status: Literal["active", "stopped", "damaged"] = Field(
        default="active",
        description="`stopped`: the receiver answered 410. `damaged`: the stored record cannot be read. "
        "Neither is sent anything; delete it and create it again.",
    )
    url: str = Field(description="Empty if the webhook is damaged.")
    types: list[str] | None
    galleries: list[str] | None = Field(description="Null sends all, and an empty list none.")
    waiting: int
    last_error: str | None
    paused_until: datetime | None = Field(default=None, description="As the receiver's `Retry-After` asked.")
    created_at: datetime


class IssuedWebhook(Webhook):
    secret: str = Field(description="For checking signatures. Shown only this once.")
