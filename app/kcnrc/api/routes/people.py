"""People and their faces."""

from typing import Annotated

from fastapi import Query, Response

from kcnrc.api.access import AsAdmin, AsEnroller
from kcnrc.api.dependencies import DirectoryDep, ModelsDep, PathText, StoreDep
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
def list_people(caller: AsEnroller, wanted: Annotated[PeopleQuery, Query()], directory: DirectoryDep) -> Page[Person]:
    """By default in the order of their first enrolment."""
    return directory.page(caller.gallery, wanted)


@router.get("/{person_id}")
def get_person(caller: AsEnroller, person_id: PathText, store: StoreDep) -> Person:
    return records.get(store, caller, person_id)


@router.patch("/{person_id}")
def update_person(caller: AsAdmin, person_id: PathText, fields: PersonUpdate, store: StoreDep) -> Person:
    """Holds from the next request on. Omitted fields stay."""
    return records.update(store, caller, person_id, fields)


@router.post("/{person_id}/restrict")
def restrict_person(caller: AsEnroller, person_id: PathText, limits: Restriction, store: StoreDep) -> Restricted:
    """Takes access away, and never gives any: a limit that is wider than the person's own is passed over."""
    return records.restrict(store, caller, person_id, limits)


@router.delete("/{person_id}")
def erase_person(caller: AsAdmin, person_id: PathText, store: StoreDep, models: ModelsDep) -> Erasure:
    """Erases the person and all their faces, for good."""
    return erasure.erase(store, models, caller, person_id)


@router.get("/{person_id}/access")
def get_access(caller: AsEnroller, person_id: PathText, store: StoreDep, at: Moment | None = None) -> Access:
    """Which doors would admit the person, now or `at` another time, and why the others would not."""
    with store.database.consistent_read() as connection:
        return access_of(connection, caller.gallery, records.existing(connection, store.cipher, caller, person_id), at)


@router.get("/{person_id}/export")
def export_person(caller: AsAdmin, person_id: PathText, store: StoreDep) -> PersonExport:
    """All that is held on this person: fields, vectors, crops and events."""
    return export.export_person(store, caller, person_id)


@router.get("/{person_id}/faces")
def list_faces(caller: AsEnroller, person_id: PathText, paging: Paging, store: StoreDep) -> Page[FaceInfo]:
    return paging.page(records.get(store, caller, person_id).faces)


@router.get("/{person_id}/faces/{face_id}")
def get_face(caller: AsEnroller, person_id: PathText, face_id: PathText, store: StoreDep) -> FaceInfo:
    return records.get_face(store, caller, person_id, face_id)


@router.get(
    "/{person_id}/faces/{face_id}/image", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def get_face_image(caller: AsEnroller, person_id: PathText, face_id: PathText, store: StoreDep) -> Response:
    """The stored crop. The whole photo is never kept. Reading it is an event."""
    return Response(records.read_crop(store, caller, person_id, face_id), media_type="image/jpeg")


@router.delete("/{person_id}/faces/{face_id}")
def erase_face(
    caller: AsEnroller, person_id: PathText, face_id: PathText, store: StoreDep, models: ModelsDep
) -> Erasure:
    """The person stays, even with no face left."""
    return erasure.erase_face(store, models, caller, person_id, face_id)
