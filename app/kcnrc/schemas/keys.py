"""API keys."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from kcnrc.schemas.common import Identifier, Input, Slug
from kcnrc.schemas.doors import AllowedGroups, Rotation

Role = Literal["door", "enroller", "auditor", "admin"]


class NewKey(Input):
    name: Identifier = Field(examples=["Front door"])
    role: Role
    door: Slug | None = Field(default=None, description="For a `door` key. Without it, the key gets a new door.")
    galleries: list[Slug] | None = Field(default=None, min_length=1, max_length=100, description="Null allows all.")
    allowed_groups: AllowedGroups = None
    rotation: Rotation = 0

    @model_validator(mode="after")
    def _leaves_the_rest_to_its_door(self) -> Self:
        if self.door and self.role != "door":
            raise ValueError("only a key with the role `door` can have a `door`")
        if self.door and (self.galleries or self.allowed_groups or self.rotation):
            raise ValueError("a key with a `door` has that door's gallery, allowed_groups and rotation; leave them out")
        return self


class Key(BaseModel):
    id: str
    name: str
    role: Role
    door: str | None = None
    galleries: list[str] | None
    allowed_groups: list[str] | None
    rotation: int
    created_at: datetime
    last_used_at: datetime | None = Field(default=None, description="To within a minute.")
    revoked_at: datetime | None


class IssuedKey(Key):
    key: str = Field(description="Shown only this once.")
