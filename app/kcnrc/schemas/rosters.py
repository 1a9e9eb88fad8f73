"""A roster's rows, and what following them changes."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from kcnrc import limits
from kcnrc.schemas.common import Identifier, Input, Slug
from kcnrc.schemas.people import PersonFields

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class RosterRow(PersonFields):
    """Omitted fields stay as they are. So do omitted keys of `metadata`; null removes one."""

    person_id: Identifier
    listed: bool = Field(default=True, description="False if the roster no longer has them, which suspends them.")
    only_losses: bool = Field(default=False, description="Apply only what takes access away.")
    photos: list[Sha256] = Field(
        default=[], description="All of theirs. Once these are enrolled, the roster's earlier ones are erased."
    )
    refused: dict[Sha256, Slug] = Field(default={}, description="Photos not to ask for again, each with its reason.")
    allow_erased: bool = False
    ends_roster: bool | None = Field(default=None, description="Note whether they are in the file's last rows.")


class RosterRows(Input):
    source: Slug | None = Field(default=None, description="The roster's name. Without it, nobody is adopted.")
    rows: list[RosterRow] = Field(max_length=limits.ROSTER_ROWS)
    dry_run: bool = Field(default=False, description="Answer as usual, and store nothing.")
    confirmed: bool = Field(default=False, description="Let a null `valid_until` undo one that has passed.")


class Objection(BaseModel):
    reason: str = Field(description="`conflict` where a decision made by hand stands; otherwise an error's code.")
    detail: str


class RowOutcome(BaseModel):
    enrolled: bool = Field(description="If not, `changes` are what enrolling them would set.")
    skipped: bool = Field(default=False, description="They are erased, damaged or another roster's.")
    has_access: bool = Field(default=False, description="Before the change: active, and within their dates.")
    awaits_access: bool = Field(default=False, description="Before the change: active, with a start yet to come.")
    has_left: bool = Field(default=False, description="After the change: suspended, or past their end.")
    loses_access: bool = False
    gains_access: bool = Field(default=False, description="They gain a group or time, or a suspension ends.")
    readmits: bool = Field(default=False, description="The row would let a leaver in again, with no later start.")
    ended_roster: bool = Field(default=False, description="What `ends_roster` last noted.")
    wants_no_face: bool = Field(default=False, description="They do not consent, or the gallery erases such leavers'.")
    awaits_row: bool = Field(default=False, description="No face of theirs can be stored until the row is applied.")
    changes_anything: bool = Field(default=False, description="Also if only what is noted of them changes.")
    changes: dict[str, dict[str, Any]] = Field(default={}, description="`from` and `to`, by field.")
    objections: list[Objection] = []
    photos_wanted: list[str] = Field(default=[], description="Those that are neither enrolled nor refused.")
    photos_refused: dict[str, str] = {}
    photos_replaced: int = 0


class RosterOutcomes(BaseModel):
    rows: list[RowOutcome] = Field(description="In the request's order.")
