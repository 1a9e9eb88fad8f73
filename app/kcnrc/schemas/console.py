"""What only the console asks for."""

from pydantic import BaseModel, Field


class UsableGalleries(BaseModel):
    ids: list[str]
    home: str = Field(description="The one that the key uses unless a request names another.")


class Thumbnail(BaseModel):
    jpeg_base64: str = Field(description="Upright, and at most 640 pixels long.")
    size: list[int] = Field(description="Width and height of the whole upright picture, to which faces' boxes refer.")
