"""What the console needs beyond the rest of the API."""

import base64
import io
from typing import Annotated

from fastapi import Depends
from PIL import Image

from kcnrc.api.access import NeedsKey
from kcnrc.api.dependencies import ServiceDep
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
from kcnrc.api.uploads import Faces, FacesBody
from kcnrc.errors import InvalidInput
from kcnrc.schemas.common import NoFields
from kcnrc.schemas.console import Thumbnail, UsableGalleries
from kcnrc.store.keys import KeyRow

router = new_router("/v1", "console")
DoorKey = Annotated[KeyRow, Depends(NeedsKey("door"))]
Photo = Annotated[Faces[NoFields], Depends(FacesBody(NoFields, 1))]
_THUMBNAIL_PX = 640


@router.get("/keys/me/galleries")
def usable_galleries(key: DoorKey, service: ServiceDep) -> UsableGalleries:
    """Only their ids, as a `door` key may not read their settings."""
    return UsableGalleries(ids=[gallery.id for gallery in service.galleries.visible_to(key)], home=key.home_gallery)


@router.post("/thumbnail")
@runs_in("enrolment")
def make_thumbnail(_: DoorKey, read: Photo) -> Thumbnail:
    """A small JPEG of an image that a browser cannot show, such as HEIC. Nothing is stored."""
    upload = read()[0]
    if not upload.images:
        raise InvalidInput("wrong_input", "vectors: only an image has a thumbnail.")
    picture, file = upload.picture(0), io.BytesIO()
    with picture.decoded():
        image = Image.fromarray(picture.pixels(_THUMBNAIL_PX)[0])
        image.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX))
    image.save(file, "JPEG", quality=85)
    return Thumbnail(jpeg_base64=base64.b64encode(file.getvalue()).decode(), size=list(picture.size))
