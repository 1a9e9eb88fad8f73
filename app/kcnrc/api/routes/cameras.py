"""Setting up a door's camera."""

from typing import Annotated, Any

from fastapi import Depends
from starlette.datastructures import QueryParams

from kcnrc.api.access import AdminKey
from kcnrc.api.bodies import ImageBody
from kcnrc.api.dependencies import ServiceDep
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
from kcnrc.cameras.preview import preview
from kcnrc.cameras.replay import replay
from kcnrc.doors import management
from kcnrc.doors.sources import Trial
from kcnrc.schemas.cameras import Preview, Replay
from kcnrc.schemas.common import Slug
from kcnrc.store import galleries

router = new_router("/v1/doors", "doors")


class _VideoBody(ImageBody):
    def parse(self, body: bytes, content_type: str, query: QueryParams) -> bytes:
        return body

    def openapi(self) -> dict[str, Any]:
        content = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        return {"requestBody": {"required": True, "content": content}}


Video = Annotated[Any, Depends(_VideoBody())]


@router.get("/{door_id}/preview")
@runs_in("video")
def preview_camera(key: AdminKey, door_id: Slug, service: ServiceDep) -> Preview:
    """The camera's newest frame, with the zone, the faces and advice."""
    trial = _trial(service, key, door_id)
    return preview(service.recogniser, service.store.cipher, trial, service.cameras.last_frame(trial.door))


@router.post("/{door_id}/try")
@runs_in("video")
def try_recording(key: AdminKey, door_id: Slug, read: Video, service: ServiceDep) -> Replay:
    """What the door would do if its camera showed this video. Nothing is recorded, unlocked or learned."""
    return replay(service.recogniser, service.attempts, _trial(service, key, door_id), read())


def _trial(service: ServiceDep, key: AdminKey, door_id: str) -> Trial:
    with service.store.database.read() as connection:
        door = management.existing(connection, key, door_id)
        return Trial(key, galleries.existing(connection, door.gallery), door)
