"""The routes that take faces."""

from collections.abc import Callable
from typing import TypeVar

from fastapi import APIRouter, Request
from pydantic import BaseModel

from kcnrc import limits
from kcnrc.api.access import Admin, Door, Enroller, lanes_of, service_of
from kcnrc.api.lanes import Lane
from kcnrc.api.openapi import takes_faces
from kcnrc.api.uploads import parse_upload
from kcnrc.gallery import door, enrolment, strangers
from kcnrc.gallery.probes import Upload
from kcnrc.schemas.common import NoFields
from kcnrc.schemas.decisions import Answer, VerifyFields
from kcnrc.schemas.galleries import StrangerSamples
from kcnrc.schemas.people import EnrolFields, Enrolment

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")
router = APIRouter(prefix="/v1", tags=["faces"])
_FRAMES, _IMAGES = limits.FRAMES_PER_ATTEMPT, limits.IMAGES_PER_ENROLMENT


async def with_upload(request: Request, lane: Lane, model: type[M], most: int, work: Callable[[Upload, M], T]) -> T:
    content_type, query = request.headers.get("content-type", ""), request.query_params.multi_items()
    async with request.app.state.bodies.read(request, limits.BODY_BYTES) as body:
        return await lane(lambda: work(*parse_upload(body, content_type, query, model, most)))


@router.post("/identify", openapi_extra=takes_faces(NoFields, _FRAMES))
async def identify(request: Request, caller: Door) -> Answer:
    """Who is this? Several images are frames of one attempt, and get one decision."""
    return await with_upload(
        request,
        lanes_of(request).door,
        NoFields,
        _FRAMES,
        lambda upload, _: door.attempt(service_of(request), caller, upload),
    )


@router.post("/verify", openapi_extra=takes_faces(VerifyFields, _FRAMES, person_id="e1042"))
async def verify(request: Request, caller: Door) -> Answer:
    """Is this `person_id`? For badge and face. An id that is not enrolled answers `unknown`."""
    return await with_upload(
        request,
        lanes_of(request).door,
        VerifyFields,
        _FRAMES,
        lambda upload, fields: door.attempt(service_of(request), caller, upload, fields.person_id),
    )


@router.post("/enroll", status_code=201, openapi_extra=takes_faces(EnrolFields, _IMAGES, person_id="e1042"))
async def enroll(request: Request, caller: Enroller) -> Enrolment:
    """Adds faces to `person_id`, creating the person. The other fields apply with them or not at all."""
    return await with_upload(
        request,
        lanes_of(request).enrol,
        EnrolFields,
        _IMAGES,
        lambda upload, fields: enrolment.enrol(service_of(request), caller, upload, fields),
    )


@router.post("/strangers", status_code=201, openapi_extra=takes_faces(NoFields, limits.STRANGERS_PER_REQUEST))
async def add_strangers(request: Request, caller: Admin) -> StrangerSamples:
    """Samples of people who are not enrolled, one each, for the threshold to rest on. Only vectors are kept."""
    return await with_upload(
        request,
        lanes_of(request).enrol,
        NoFields,
        limits.STRANGERS_PER_REQUEST,
        lambda upload, _: strangers.add(service_of(request), caller, upload),
    )


@router.delete("/strangers")
async def erase_strangers(request: Request, caller: Admin) -> StrangerSamples:
    return await lanes_of(request).admin(strangers.remove_all, service_of(request), caller)
