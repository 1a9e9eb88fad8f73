"""How a door is unlocked."""

from pydantic import BaseModel

from kcnrc.schemas.common import Input


class ShownUnlock(BaseModel):
    type: str = ""


class Unlock(Input):
    type: str

    def shown(self) -> ShownUnlock:
        return ShownUnlock(type=self.type)
