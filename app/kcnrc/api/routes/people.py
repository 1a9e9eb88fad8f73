"""People and their faces."""

from typing import Annotated

from fastapi import Query, Response

from kcnrc.api.access import AsAdmin, AsEnroller
from kcnrc.api.dependencies import PathText, ServiceDep
from kcnrc.api.paging import Paging
from kcnrc.api.route import new_router
from kcnrc.doors.access import access_of
from kcnrc.people import erasure, export, records
from kcnrc.schemas.common import Moment, Page
from kcnrc.schemas.doors import Access
from kcnrc.schemas.events import PersonExport
from kcnrc.schemas.people import Erasure, FaceInfo, PeopleQuery, Person, PersonUpdate, Restricted, Restriction

router = new_router("/v1/people", "people")


@router.get("")
def list_people(caller: AsEnroller, wanted: Annotated[PeopleQuery, Query()], service: ServiceDep) -> Page[Person]:
    """By default in the order of their first enrolment."""
    return service.directory.page(caller.gallery, wanted)


@router.get("/{person_id}")
def get_person(caller: AsEnroller, person_id: PathText, service: ServiceDep) -> Person:
    return records.get(service.store, caller, person_id)


@router.patch("/{person_id}")
def update_person(caller: AsAdmin, person_id: PathText, fields: PersonUpdate, service: ServiceDep) -> Person:
    """Holds from the next request on. Omitted fields stay."""
    return records.update(service.store, caller, person_id, fields)


@router.post("/{person_id}/restrict")
def restrict_person(caller: AsEnroller, person_id: PathText, limits: Restriction, service: ServiceDep) -> Restricted:
    """Takes access away, and never gives any: a limit that is wider than the person's own is passed over."""
    return records.restrict(service.store, caller, person_id, limits)


@router.delete("/{person_id}")
def erase_person(caller: AsAdmin, person_id: PathText, service: ServiceDep) -> Erasure:
    """Erases the person and all their faces, for good."""
    return erasure.erase(service.store, service.models, caller, person_id)


@router.get("/{person_id}/access")
def get_access(caller: AsEnroller, person_id: PathText, service: ServiceDep, at: Moment | None = None) -> Access:
    """Which doors would admit the person, now or `at` another time, and why the others would not."""
    with service.store.database.consistent_read() as connection:
        return access_of(
            connection, caller.gallery, records.existing(connection, service.store.cipher, caller, person_id), at
        )


@router.get("/{person_id}/export")
def export_person(caller: AsAdmin, person_id: PathText, service: ServiceDep) -> PersonExport:
    """All that is held on this person: fields, vectors, crops and events."""
    return export.export_person(service.store, caller, person_id)


@router.get("/{person_id}/faces")
def list_faces(caller: AsEnroller, person_id: PathText, paging: Paging, service: ServiceDep) -> Page[FaceInfo]:
    return paging.page(records.get(service.store, caller, person_id).faces)


@router.get("/{person_id}/faces/{face_id}")
def get_face(caller: AsEnroller, person_id: PathText, face_id: PathText, service: ServiceDep) -> FaceInfo:
    return records.get_face(service.store, caller, person_id, face_id)


@router.get(
    "/{person_id}/faces/{face_id}/image", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def get_face_image(caller: AsEnroller, person_id: PathText, face_id: PathText, service: ServiceDep) -> Response:
    """The stored crop. The whole photo is never kept. Reading it is an event."""
    return Response(records.read_crop(service.store, caller, person_id, face_id), media_type="image/jpeg")


@router.delete("/{person_id}/faces/{face_id}")
def erase_face(caller: AsEnroller, person_id: PathText, face_id: PathText, service: ServiceDep) -> Erasure:
    """The person stays, even with no face left."""
    return erasure.erase_face(service.store, service.models, caller, person_id, face_id)
