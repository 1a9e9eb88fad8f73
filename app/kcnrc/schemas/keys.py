"""API keys."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from kcnrc.schemas.common import Identifier, Input, Slug
from kcnrc.schemas.spelling import check_spelling

Role = Literal["door", "enroller", "admin"]


class NewKey(Input):
    name: Identifier = Field(examples=["Front door"])
    role: Role
    galleries: list[Slug] | None = Field(default=None, min_length=1, max_length=100, description="Null allows all.")
    allowed_groups: list[Annotated[Identifier, AfterValidator(check_spelling)]] | None = Field(
        default=None, min_length=1, max_length=100, description="Admit only people in one of these. Null admits all."
    )
    rotation: Literal[0, 90, 180, 270] = Field(default=0, description="Degrees clockwise that turn its frames upright.")


class Key(BaseModel):
    id: str
    name: str
    role: Role
    galleries: list[str] | None
    allowed_groups: list[str] | None
    rotation: int
    created_at: datetime
    revoked_at: datetime | None


class IssuedKey(Key):
    key: str = Field(description="Shown only this once.")
