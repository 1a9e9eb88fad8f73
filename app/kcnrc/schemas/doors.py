"""Doors."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from kcnrc.schemas.common import Identifier, Input, Slug, Text
from kcnrc.schemas.galleries import ThresholdBasis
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
    rotation: Rotation = 0
    liveness: LivenessMode = Field(default="enforce", description="`off` suits an infrared camera.")
    mode: Mode = Field(
        default="normal", description="`observe` decides and records, but drives no lock; `lockdown` denies everyone."
    )


class NewDoor(DoorFields):
    id: Slug = Field(examples=["front"])


class Door(BaseModel):
    id: str
    name: str | None
    gallery: str
    allowed_groups: list[str] | None
    rotation: int
    liveness: LivenessMode
    mode: Mode
    last_heard_at: datetime | None = Field(description="Its last attempt, also one without a face.")
    created_at: datetime


class DoorStatus(Door):
    threshold: float | None
    verify_threshold: float | None
    liveness_threshold: float | None = Field(description="In log-odds; null if liveness is not judged.")
    liveness_status: str
    threshold_basis: ThresholdBasis = Field(description="What the threshold rests on; `summary` says it in words.")
