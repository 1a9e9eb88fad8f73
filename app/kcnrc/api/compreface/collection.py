"""CompreFace's routes for subjects, which are our people, and their faces."""

from typing import Annotated

from fastapi import Query, Request

from kcnrc.api.access import AsAdmin, AsEnroller
from kcnrc.api.compreface import subjects, wire
from kcnrc.api.compreface.wire import NewSubject, OneImage, Reply, route
from kcnrc.api.dependencies import EnrollerDep, ModelsDep, PathText, StoreDep
from kcnrc.api.pools import runs_in
from kcnrc.errors import InvalidInput
from kcnrc.people import erasure
from kcnrc.schemas.common import Identifier, Text
from kcnrc.schemas.people import EnrolFields

router = wire.new_router()


@route(router, "GET", "/recognition/subjects")
def list_subjects(caller: AsEnroller, store: StoreDep) -> Reply:
    return {"subjects": subjects.names(store, caller)}


@route(router, "POST", "/recognition/subjects", 201)
def add_subject(caller: AsEnroller, fields: NewSubject, store: StoreDep) -> Reply:
    subjects.create(store, caller, fields.subject)
    return {"subject": fields.subject}


@route(router, "PUT", "/recognition/subjects/{name}")
def rename_subject(caller: AsAdmin, name: PathText, fields: NewSubject, enroller: EnrollerDep) -> Reply:
    return {"updated": subjects.rename(enroller, caller, name, fields.subject)}


@route(router, "DELETE", "/recognition/subjects/{name}")
def delete_subject(caller: AsAdmin, name: PathText, store: StoreDep, models: ModelsDep) -> Reply:
    erasure.erase(store, models, caller, name)
    return {"subject": name}


@route(router, "DELETE", "/recognition/subjects")
def delete_all_subjects(request: Request, caller: AsAdmin, store: StoreDep, models: ModelsDep) -> Reply:
    if request.scope["path"].endswith("/"):
        detail = "The subject's name is empty. To delete everyone, leave out the last slash."
        raise InvalidInput("invalid_field", detail)
    return {"deleted": subjects.erase_all(store, models, caller)}


@route(router, "POST", "/recognition/faces", 201)
@runs_in("enrolment")
def add_face(caller: AsEnroller, read: OneImage, enroller: EnrollerDep) -> Reply:
    (upload,), parameters = read()
    enrolled = enroller.enrol(caller, upload, EnrolFields(person_id=wire.subject_parameter(parameters)))
    return {"image_id": enrolled.faces[0].id, "subject": enrolled.person_id}


@route(router, "GET", "/recognition/faces")
def list_faces(
    caller: AsEnroller,
    store: StoreDep,
    page: Annotated[int, Query(ge=0, le=10**6)] = 0,
    size: Annotated[int, Query(ge=1, le=10_000)] = 20,
    subject: Text = "",
) -> Reply:
    found, total = subjects.page_of_faces(store, caller, subject, page * size, size)
    return {
        "faces": [{"image_id": face, "subject": name} for face, name in found],
        "page_number": page,
        "page_size": size,
        "total_pages": -(-total // size),
        "total_elements": total,
    }


@route(router, "DELETE", "/recognition/faces")
def delete_faces(caller: AsEnroller, subject: Identifier, store: StoreDep, models: ModelsDep) -> Reply:
    return {"deleted": subjects.clear(store, models, caller, subject)}


@route(router, "DELETE", "/recognition/faces/{image_id}")
def delete_face(caller: AsEnroller, image_id: PathText, store: StoreDep, models: ModelsDep) -> Reply:
    name = subjects.owner_of(store, caller, image_id)
    erasure.erase_face(store, models, caller, name, image_id)
    return {"image_id": image_id, "subject": name}
