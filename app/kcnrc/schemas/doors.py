"""Doors."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from kcnrc.schemas.cameras import Camera, CameraStatus, ShownCamera, Zone
from kcnrc.schemas.common import Identifier, Input, Slug, Text
from kcnrc.schemas.galleries import ThresholdBasis
from kcnrc.schemas.locks import ShownUnlock, Unlock
from kcnrc.schemas.people import Held
from kcnrc.schemas.reasons import Reason
from kcnrc.schemas.spelling import check_spelling

Mode = Literal["normal", "observe", "lockdown"]
LivenessMode = Literal["enforce", "report", "off"]
AllowedGroups = Annotated[
    list[Annotated[Identifier, AfterValidator(check_spelling)]] | None,
    Field(min_length=1, max_length=100, description="Admit only people in one of these. Null admits all."),
]
Rotation = Annotated[Literal[0, 90, 180, 270], Field(description="Degrees clockwise that turn the frames upright.")]


class DoorFields(Input):
    """Omitted fields stay as they are."""

    name: Text | None = Field(default=None, examples=["Front door"])
    gallery: Slug = "default"
    allowed_groups: AllowedGroups = None
    schedules: dict[Annotated[Identifier, AfterValidator(check_spelling)], Slug] = Field(
        default={}, max_length=100, description="By group of `allowed_groups`. One without is admitted at all hours."
    )
    rotation: Rotation = 0
    liveness: LivenessMode = Field(default="enforce", description="`off` suits an infrared camera.")
    mode: Mode = Field(
        default="normal", description="`observe` decides and records, but drives no lock; `lockdown` denies everyone."
    )
    camera: Camera | None = Field(default=None, description="The service watches it. Null removes it.")
    zone: Zone | None = Field(
        default=None, description="Where the camera judges faces: x, y, width and height, as shares of the frame."
    )
    min_face: float | None = Field(
        default=None, ge=0.02, le=1, description="The camera ignores smaller faces. A share of the frame's height."
    )
    unlock: Unlock | None = Field(default=None, description="What a `match` calls. Null removes it.")
    snapshot_days: int = Field(
        default=0, ge=0, le=365, description="Keep the face of each refused attempt for this many days."
    )


class NewDoor(DoorFields):
    id: Slug = Field(examples=["front"])


class Door(BaseModel):
    id: str
    name: str | None
    gallery: str
    allowed_groups: list[str] | None
    schedules: dict[str, str]
    rotation: int
    liveness: LivenessMode
    mode: Mode
    camera: ShownCamera | None
    zone: list[float] | None
    min_face: float | None
    unlock: ShownUnlock | None
    snapshot_days: int
    mode_after_lockdown: Mode | None = Field(description="Set while a lockdown of all doors holds this one.")
    last_heard_at: datetime | None = Field(description="Its last attempt, also one without a face.")
    created_at: datetime


class DoorStatus(Door):
    threshold: float | None
    verify_threshold: float | None
    budget_share: float = Field(default=1, description="Under 1 after many failures, which raises both thresholds.")
    liveness_threshold: float | None = Field(description="In log-odds; null if liveness is not judged.")
    liveness_status: str
    camera_status: CameraStatus | None
    unlock_error: str | None = Field(description="Why the last unlock failed; null once one has worked.")
    threshold_basis: ThresholdBasis = Field(description="What the threshold rests on; `summary` says it in words.")


class Lockdown(BaseModel):
    doors: list[str] = Field(description="Those that a lockdown of all doors holds now.")


class DoorAccess(BaseModel):
    door: str
    name: str | None
    mode: Mode
    admitted: bool
    reason: Reason | Literal["no_usable_face"] | None
    detail: str | None = Field(description="The reason in words.")


class Access(BaseModel):
    person_id: str
    at: datetime
    held: Held = Field(description="What was taken from them by hand, and no file gives back.")
    doors: list[DoorAccess] = Field(description="Every door of the person's gallery.")
