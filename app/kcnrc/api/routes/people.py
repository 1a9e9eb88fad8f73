"""People and their faces."""

from typing import Annotated

from fastapi import Query, Response

from kcnrc.api.access import AsAdmin, AsEnroller
from kcnrc.api.dependencies import Cursor, EventLogDep, Limit, ModelsDep, PathText, StoreDep
from kcnrc.api.paging import Paging
from kcnrc.api.route import new_router
from kcnrc.people import export, records
from kcnrc.schemas.common import Page, Text
from kcnrc.schemas.events import PersonExport
from kcnrc.schemas.people import Erasure, FaceInfo, Person, PersonFields, Restricted, Restriction

router = new_router("/v1/people", "people")
Search = Annotated[Text, Query(description="Part of an id or a name, in any case.")]


@router.get("")
def list_people(
    caller: AsEnroller, store: StoreDep, search: Search = "", limit: Limit = 100, cursor: Cursor = None
) -> Page[Person]:
    """In the order of their first enrolment."""
    return records.page(store, caller, search=search, after=int(cursor or 0), limit=limit)


@router.get("/{person_id}")
def get_person(caller: AsEnroller, person_id: PathText, store: StoreDep) -> Person:
    return records.get(store, caller, person_id)


@router.patch("/{person_id}")
def update_person(caller: AsAdmin, person_id: PathText, fields: PersonFields, store: StoreDep) -> Person:
    """Holds from the next request on. Omitted fields stay."""
    return records.update(store, caller, person_id, fields)


@router.post("/{person_id}/restrict")
def restrict_person(caller: AsEnroller, person_id: PathText, limits: Restriction, store: StoreDep) -> Restricted:
    """Takes access away, and never gives any: a limit that is wider than the person's own is passed over."""
    return records.restrict(store, caller, person_id, limits)


@router.delete("/{person_id}")
def erase_person(caller: AsAdmin, person_id: PathText, store: StoreDep, models: ModelsDep) -> Erasure:
    """Erases the person and all their faces, for good."""
    return records.erase(store, models, caller, person_id)


@router.get("/{person_id}/export")
def export_person(caller: AsAdmin, person_id: PathText, store: StoreDep, event_log: EventLogDep) -> PersonExport:
    """All that is held on this person: fields, vectors, crops and events."""
    event_log.flush()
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
    """The stored crop. The whole photo is never kept."""
    return Response(records.get_crop(store, caller, person_id, face_id), media_type="image/jpeg")


@router.delete("/{person_id}/faces/{face_id}")
def erase_face(
    caller: AsEnroller, person_id: PathText, face_id: PathText, store: StoreDep, models: ModelsDep
) -> Erasure:
    """The person stays, even with no face left."""
    return records.erase_face(store, models, caller, person_id, face_id)
