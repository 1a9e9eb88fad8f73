"""People and their faces."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from kcnrc.api.access import Admin, Cursor, Enroller, Limit, PathText, lanes_of, service_of
from kcnrc.api.bodies import json_body
from kcnrc.api.openapi import takes_json
from kcnrc.api.paging import Paging
from kcnrc.gallery import audit, people
from kcnrc.schemas.common import Page, Text
from kcnrc.schemas.events import PersonExport
from kcnrc.schemas.people import Erasure, FaceInfo, Person, PersonFields, Restricted, Restriction

router = APIRouter(prefix="/v1/people", tags=["people"])


@router.get("")
async def list_people(
    request: Request,
    caller: Enroller,
    search: Annotated[Text, Query(description="Part of an id or a name, in any case.")] = "",
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Person]:
    """In the order of their first enrolment."""
    return await lanes_of(request).admin(
        people.page, service_of(request), caller, search=search, after=int(cursor or 0), limit=limit
    )


@router.get("/{person_id}")
async def get_person(request: Request, caller: Enroller, person_id: PathText) -> Person:
    return await lanes_of(request).admin(people.get, service_of(request), caller, person_id)


@router.patch("/{person_id}", openapi_extra=takes_json(PersonFields))
async def update_person(request: Request, caller: Admin, person_id: PathText) -> Person:
    """Holds from the next request on. Omitted fields stay."""
    fields = await json_body(request, PersonFields)
    return await lanes_of(request).admin(people.update, service_of(request), caller, person_id, fields)


@router.post("/{person_id}/restrict", openapi_extra=takes_json(Restriction))
async def restrict_person(request: Request, caller: Enroller, person_id: PathText) -> Restricted:
    """Takes access away, and never gives any: a limit that is wider than the person's own is passed over."""
    restriction = await json_body(request, Restriction)
    return await lanes_of(request).admin(people.restrict, service_of(request), caller, person_id, restriction)


@router.delete("/{person_id}")
async def erase_person(request: Request, caller: Admin, person_id: PathText) -> Erasure:
    """Erases the person and all their faces, for good."""
    return await lanes_of(request).admin(people.erase, service_of(request), caller, person_id)


@router.get("/{person_id}/export")
async def export_person(request: Request, caller: Admin, person_id: PathText) -> PersonExport:
    """All that is held on this person: fields, vectors, crops and events."""
    return await lanes_of(request).admin(audit.export_person, service_of(request), caller, person_id)


@router.get("/{person_id}/faces")
async def list_faces(request: Request, caller: Enroller, person_id: PathText, paging: Paging) -> Page[FaceInfo]:
    return paging.page((await get_person(request, caller, person_id)).faces)


@router.get("/{person_id}/faces/{face_id}")
async def get_face(request: Request, caller: Enroller, person_id: PathText, face_id: PathText) -> FaceInfo:
    return await lanes_of(request).admin(people.get_face, service_of(request), caller, person_id, face_id)


@router.get(
    "/{person_id}/faces/{face_id}/image",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
async def get_face_image(request: Request, caller: Enroller, person_id: PathText, face_id: PathText) -> Response:
    """The stored crop. The whole photo is never kept."""
    jpeg = await lanes_of(request).admin(people.get_crop, service_of(request), caller, person_id, face_id)
    return Response(jpeg, media_type="image/jpeg")


@router.delete("/{person_id}/faces/{face_id}")
async def erase_face(request: Request, caller: Enroller, person_id: PathText, face_id: PathText) -> Erasure:
    """The person stays, even with no face left."""
    return await lanes_of(request).admin(people.erase_face, service_of(request), caller, person_id, face_id)
