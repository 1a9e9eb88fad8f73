"""The service's parts, and the parameters that several routes share."""

from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request
from pydantic import BeforeValidator

from kcnrc.auth.key_use import KeyUse
from kcnrc.cameras.leases import Cameras
from kcnrc.doors.attempts import Attempts
from kcnrc.doors.liveness import LivenessCheck
from kcnrc.doors.memory import DoorMemory
from kcnrc.doors.recognition import Recogniser
from kcnrc.doors.recording import Recorder
from kcnrc.doors.unlocking import Unlocker
from kcnrc.gallery.features import Features
from kcnrc.gallery.management import GalleryManager
from kcnrc.gallery.models import Models
from kcnrc.people.directory import Directory
from kcnrc.people.enrolment import Enroller
from kcnrc.schemas.common import Identifier
from kcnrc.store.database import Database
from kcnrc.store.encrypted import Store


def _part(name: str) -> Any:
    async def get(request: Request) -> Any:
        return getattr(request.app.state.service, name)

    return Depends(get)


DatabaseDep = Annotated[Database, _part("database")]
StoreDep = Annotated[Store, _part("store")]
FeaturesDep = Annotated[Features, _part("features")]
ModelsDep = Annotated[Models, _part("models")]
GalleriesDep = Annotated[GalleryManager, _part("galleries")]
EnrollerDep = Annotated[Enroller, _part("enroller")]
AttemptsDep = Annotated[Attempts, _part("attempts")]
MemoryDep = Annotated[DoorMemory, _part("door_memory")]
RecorderDep = Annotated[Recorder, _part("recorder")]
UnlockerDep = Annotated[Unlocker, _part("unlocker")]
KeyUseDep = Annotated[KeyUse, _part("key_use")]
DirectoryDep = Annotated[Directory, _part("directory")]
RecogniserDep = Annotated[Recogniser, _part("recogniser")]
CamerasDep = Annotated[Cameras, _part("cameras")]
LivenessDep = Annotated[LivenessCheck, _part("liveness")]

# Routing sees the path still encoded, so that an id may hold a slash.
PathText = Annotated[Identifier, BeforeValidator(lambda text: unquote(text, errors="strict")), Path()]
Limit = Annotated[int, Query(ge=1, le=1000, description="Items a page.")]
