"""CompreFace's routes for subjects, which are our people, and their faces."""

from typing import Annotated

from fastapi import Query, Request

from kcnrc.api.access import AsAdmin, AsEnroller
from kcnrc.api.compreface import subjects, wire
from kcnrc.api.compreface.wire import NewSubject, OneImage, Reply, route
from kcnrc.api.dependencies import PathText, ServiceDep
from kcnrc.api.pools import runs_in
from kcnrc.errors import InvalidInput
from kcnrc.people import erasure
from kcnrc.schemas.common import Identifier, Text
from kcnrc.schemas.people import EnrolFields

router = wire.new_router()


@route(router, "GET", "/recognition/subjects")
def list_subjects(caller: AsEnroller, service: ServiceDep) -> Reply:
    return {"subjects": subjects.names(service.store, caller)}


@route(router, "POST", "/recognition/subjects", 201)
def add_subject(caller: AsEnroller, fields: NewSubject, service: ServiceDep) -> Reply:
    subjects.create(service.store, caller, fields.subject)
    return {"subject": fields.subject}


@route(router, "PUT", "/recognition/subjects/{name}")
def rename_subject(caller: AsAdmin, name: PathText, fields: NewSubject, service: ServiceDep) -> Reply:
    return {"updated": subjects.rename(service.enroller, caller, name, fields.subject)}


@route(router, "DELETE", "/recognition/subjects/{name}")
def delete_subject(caller: AsAdmin, name: PathText, service: ServiceDep) -> Reply:
    erasure.erase(service.store, service.models, caller, name)
    return {"subject": name}


@route(router, "DELETE", "/recognition/subjects")
def delete_all_subjects(request: Request, caller: AsAdmin, service: ServiceDep) -> Reply:
    if request.scope["path"].endswith("/"):
        detail = "The subject's name is empty. To delete everyone, leave out the last slash."
        raise InvalidInput("invalid_field", detail)
    return {"deleted": subjects.erase_all(service.store, service.models, caller)}


@route(router, "POST", "/recognition/faces", 201)
@runs_in("enrolment")
def add_face(caller: AsEnroller, read: OneImage, service: ServiceDep) -> Reply:
    (upload,), parameters = read()
    enrolled = service.enroller.enrol(caller, upload, EnrolFields(person_id=wire.subject_parameter(parameters)))
    return {"image_id": enrolled.faces[0].id, "subject": enrolled.person_id}


@route(router, "GET", "/recognition/faces")
def list_faces(
    caller: AsEnroller,
    service: ServiceDep,
    page: Annotated[int, Query(ge=0, le=10**6)] = 0,
    size: Annotated[int, Query(ge=1, le=10_000)] = 20,
    subject: Text = "",
) -> Reply:
    found, total = subjects.page_of_faces(service.store, caller, subject, page * size, size)
    return {
        "faces": [{"image_id": face, "subject": name} for face, name in found],
        "page_number": page,
        "page_size": size,
        "total_pages": -(-total // size),
        "total_elements": total,
    }


@route(router, "DELETE", "/recognition/faces")
def delete_faces(caller: AsEnroller, subject: Identifier, service: ServiceDep) -> Reply:
    return {"deleted": subjects.clear(service.store, service.models, caller, subject)}


@route(router, "DELETE", "/recognition/faces/{image_id}")
def delete_face(caller: AsEnroller, image_id: PathText, service: ServiceDep) -> Reply:
    name = subjects.owner_of(service.store, caller, image_id)
    erasure.erase_face(service.store, service.models, caller, name, image_id)
    return {"image_id": image_id, "subject": name}
