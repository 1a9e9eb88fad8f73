"""People, their faces, and enrolment."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from kcnrc.schemas.common import Identifier, Input, Metadata, Moment, Slug, Text
from kcnrc.schemas.reasons import Reason


class PersonFields(Input):
    """Omitted fields stay as they are."""

    name: Text | None = Field(default=None, examples=["Night porter"])
    metadata: Metadata = Field(default_factory=dict, examples=[{"department": "Facilities"}])
    active: bool = True
    groups: list[Identifier] = Field(default_factory=list, max_length=100, examples=[["staff"]])
    valid_from: Moment | None = None
    valid_until: Moment | None = Field(default=None, description="Exclusive.")
    consent: Text | None = Field(default=None, description="A reference. A refusal, such as `no`, erases their faces.")
    retain_until: Moment | None = Field(default=None, description="When the person is erased; in the future.")


class PersonUpdate(PersonFields):
    expected: PersonFields | None = Field(default=None, description="Change nothing unless they still have these.")


class EnrolFields(PersonFields):
    person_id: Identifier = Field(examples=["e1042"])
    allow_lookalike: bool = Field(default=False, description="Enrol a face that matches someone else.")
    allow_mismatch: bool = Field(default=False, description="Enrol a face unlike this person's others; admin only.")
    allow_erased: bool = Field(default=False, description="Import someone who was erased; admin only.")
    imported: bool = Field(default=False, description="The fields come from a file, so what is `held` outranks them.")
    source: Slug | None = Field(default=None, description="The roster that gives the photos. It implies `imported`.")
    dry_run: bool = Field(default=False, description="Make every check, and store nothing.")


class Restriction(Input):
    """Limits on a person's access. Each applies only where it is narrower than what the person has."""

    active: bool = Field(default=True, description="False suspends; true lifts no suspension.")
    groups: list[Identifier] | None = Field(default=None, max_length=200, description="They leave all other groups.")
    valid_from: Moment | None = Field(default=None, description="Applies if it is later than theirs.")
    valid_until: Moment | None = Field(default=None, description="Applies if it is earlier than theirs.")
    consent: Text | None = Field(default=None, description="Applies if it is a refusal, which erases their faces.")
    dry_run: bool = Field(default=False, description="Answer as usual, and store nothing.")


class Held(BaseModel, frozen=True):
    """The access that was taken away by hand, and that no file gives back."""

    suspended: bool = False
    without_groups: tuple[str, ...] = ()
    only_groups: tuple[str, ...] | None = Field(default=None, description="If it is not known which were removed.")
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    no_consent: bool = False


NOTHING_HELD = Held()


class FaceInfo(BaseModel):
    id: str
    created_at: datetime
    usable: bool = Field(description="False if it is stored, but left out of matching.")
    learned: bool = Field(default=False, description="True if it came from a match, and was not enrolled.")
    reason: Literal["unrecognisable", "mismatch", "no_face"] | None = Field(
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
    source: str | None = Field(default=None, description="The roster that lists them, or last did.")
    listed: bool = Field(default=False, description="Whether that roster lists them now.")
    damaged: bool = Field(default=False, description="Their record cannot be read. Erase them and enrol them again.")
    faces: list[FaceInfo]


class PeopleQuery(Input):
    gallery: Slug | None = Field(default=None, description="By default the key's own gallery, else `default`.")
    search: Text = Field(default="", description="Parts of an id or a name, in any order, case and accents.")
    group: Identifier | None = None
    has_access: bool | None = Field(default=None, description="Whether they are active and within their dates now.")
    source: Slug | None = Field(default=None, description="Those whom this roster lists.")
    sort: Literal["enrolment", "name"] = "enrolment"
    limit: int = Field(default=100, ge=1, le=1000, description="Items a page.")
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,18}$", description="The page before's `next`.")


class Group(BaseModel):
    id: str = Field(description="The group's name.")
    people: int
    doors: list[str] = Field(description="Those that admit it by name, or give it a schedule.")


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
