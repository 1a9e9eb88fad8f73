"""The routes that take faces."""

from typing import Annotated

from fastapi import Depends

from kcnrc import limits
from kcnrc.api.access import AsAdmin, AsDoor, AsEnroller
from kcnrc.api.dependencies import ServiceDep
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
from kcnrc.api.uploads import Faces, FacesBody
from kcnrc.doors.replies import present
from kcnrc.gallery import strangers
from kcnrc.schemas.common import NoFields
from kcnrc.schemas.decisions import Answer, VerifyFields
from kcnrc.schemas.galleries import StrangerSamples
from kcnrc.schemas.people import EnrolFields, Enrolment

router = new_router("/v1", "faces")
Frames = Annotated[Faces[NoFields], Depends(FacesBody(NoFields, limits.FRAMES_PER_ATTEMPT))]
Claim = Annotated[Faces[VerifyFields], Depends(FacesBody(VerifyFields, limits.FRAMES_PER_ATTEMPT))]
Photos = Annotated[Faces[EnrolFields], Depends(FacesBody(EnrolFields, limits.IMAGES_PER_ENROLMENT))]
Samples = Annotated[Faces[NoFields], Depends(FacesBody(NoFields, limits.STRANGERS_PER_REQUEST))]


@router.post("/identify")
@runs_in("attempts")
def identify(caller: AsDoor, read: Frames, service: ServiceDep) -> Answer:
    """Who is this? Several images are frames of one attempt, and get one decision."""
    return present(service.attempts.identify(caller, read()[0]), caller.key.role)


@router.post("/verify")
@runs_in("attempts")
def verify(caller: AsDoor, read: Claim, service: ServiceDep) -> Answer:
    """Is this `person_id`? For badge and face. An id that is not enrolled answers `unknown`."""
    upload, fields = read()
    return present(service.attempts.identify(caller, upload, fields.person_id), caller.key.role)


@router.post("/enroll", status_code=201)
@runs_in("enrolment")
def enroll(caller: AsEnroller, read: Photos, service: ServiceDep) -> Enrolment:
    """Adds faces to `person_id`, creating the person. The other fields apply with them or not at all."""
    return service.enroller.enrol(caller, *read())


@router.post("/strangers", status_code=201)
@runs_in("enrolment")
def add_strangers(caller: AsAdmin, read: Samples, service: ServiceDep) -> StrangerSamples:
    """Samples of people who are not enrolled, one each, for the threshold to rest on. Only vectors are kept."""
    return strangers.add(service.store, service.features, service.models, caller, read()[0])


@router.delete("/strangers")
def erase_strangers(caller: AsAdmin, service: ServiceDep) -> StrangerSamples:
    return strangers.remove_all(service.database, caller)
