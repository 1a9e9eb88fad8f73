"""People, their faces, and enrolment."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from kcnrc.schemas.common import Identifier, Input, Metadata, Moment, Text
from kcnrc.schemas.reasons import Reason


class PersonFields(Input):
    """Omitted fields stay as they are."""

    name: Text | None = Field(default=None, examples=["Night porter"])
    metadata: Metadata = Field(default_factory=dict, examples=[{"department": "Facilities"}])
    active: bool = True
    groups: list[Identifier] = Field(default_factory=list, max_length=100, examples=[["staff"]])
    valid_from: Moment | None = None
    valid_until: Moment | None = Field(default=None, description="Exclusive.")
    consent: Text | None = Field(default=None, description="A reference to this person's consent.")
    retain_until: Moment | None = Field(default=None, description="When the person is erased; in the future.")


class EnrolFields(PersonFields):
    person_id: Identifier = Field(examples=["e1042"])
    allow_lookalike: bool = Field(default=False, description="Enrol a face that matches someone else.")
    allow_mismatch: bool = Field(default=False, description="Enrol a face unlike this person's others; admin only.")
    dry_run: bool = Field(default=False, description="Make every check, and store nothing.")


class Restriction(Input):
    """Limits on a person's access. Each applies only where it is narrower than what the person has."""

    active: bool = Field(default=True, description="False suspends; true lifts no suspension.")
    groups: list[Identifier] | None = Field(default=None, max_length=200, description="They leave all other groups.")
    valid_from: Moment | None = Field(default=None, description="Applies if it is later than theirs.")
    valid_until: Moment | None = Field(default=None, description="Applies if it is earlier than theirs.")
    dry_run: bool = Field(default=False, description="Answer as usual, and store nothing.")


class FaceInfo(BaseModel):
    id: str
    created_at: datetime
    usable: bool = Field(description="False if it is stored, but left out of matching.")
    learned: bool = Field(default=False, description="True if it came from a match, and was not enrolled.")
    reason: Literal["unrecognisable", "no_face"] | None = Field(
        default=None, description="Why it is not usable. `no_face`: new features could not use its crop."
    )


class Person(BaseModel):
    id: str
    name: str | None
    metadata: Metadata
    active: bool
    groups: list[str]
    valid_from: datetime | None
    valid_until: datetime | None
    consent: str | None
    retain_until: datetime | None
    created_at: datetime
    damaged: bool = Field(default=False, description="Their record cannot be read. Erase them and enrol them again.")
    faces: list[FaceInfo]


class Restricted(BaseModel):
    person: Person
    changed: list[str] = Field(description="The fields that became narrower.")


class EnrolledFace(BaseModel):
    id: str | None = Field(description="Null only for a new face in a dry run.")
    index: int = Field(description="The image's place in the request.")
    new: bool = Field(description="False if this person already had this image.")
    box: list[int] | None = Field(default=None, description="The face that was used, if the image is new.")
    faces_found: int | None = Field(default=None, description="In the image, if it is new.")


class Rejection(BaseModel):
    index: int
    reason: Reason | Literal["empty_image", "unreadable_image", "mismatch"]
    detail: str


class Enrolment(BaseModel):
    person_id: str = Field(examples=["e1042"])
    features: str = Field(examples=["sface"])
    faces: list[EnrolledFace]
    rejected: list[Rejection]
    notice: str | None = None


class Erasure(BaseModel):
    erasure: Literal["complete", "pending"] = Field(
        description="Matches have stopped either way. `pending` lasts until `erasure_pending` in "
        "GET /v1/model is false."
    )
    faces: int
