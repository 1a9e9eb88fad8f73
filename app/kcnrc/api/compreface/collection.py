"""CompreFace's routes for subjects, which are our people, and their faces."""

from typing import Annotated, Any

from fastapi import Query, Request

from kcnrc.api.access import Admin, Enroller, PathText, lanes_of, service_of
from kcnrc.api.bodies import json_body
from kcnrc.api.compreface import wire
from kcnrc.api.compreface.wire import NewSubject, route
from kcnrc.errors import InvalidInput
from kcnrc.gallery import enrolment, people, subjects
from kcnrc.gallery.probes import Upload
from kcnrc.schemas.common import Identifier, Text
from kcnrc.schemas.people import EnrolFields

Reply = dict[str, Any]
router = wire.new_router()


@route(router, "GET", "/recognition/subjects")
async def list_subjects(request: Request, caller: Enroller) -> Reply:
    return {"subjects": await lanes_of(request).admin(subjects.names, service_of(request), caller)}


@route(router, "POST", "/recognition/subjects", 201)
async def add_subject(request: Request, caller: Enroller) -> Reply:
    name = (await json_body(request, NewSubject)).subject
    await lanes_of(request).admin(subjects.create, service_of(request), caller, name)
    return {"subject": name}


@route(router, "PUT", "/recognition/subjects/{name}")
async def rename_subject(request: Request, caller: Admin, name: PathText) -> Reply:
    new = (await json_body(request, NewSubject)).subject
    return {"updated": await lanes_of(request).admin(subjects.rename, service_of(request), caller, name, new)}


@route(router, "DELETE", "/recognition/subjects/{name}")
async def delete_subject(request: Request, caller: Admin, name: PathText) -> Reply:
    await lanes_of(request).admin(people.erase, service_of(request), caller, name)
    return {"subject": name}


@route(router, "DELETE", "/recognition/subjects")
async def delete_all_subjects(request: Request, caller: Admin) -> Reply:
    if request.scope["path"].endswith("/"):
        raise InvalidInput(
            "invalid_field", "The subject's name is empty. To delete everyone, leave out the last slash."
        )
    return {"deleted": await lanes_of(request).admin(subjects.erase_all, service_of(request), caller)}


@route(router, "POST", "/recognition/faces", 201)
async def add_face(request: Request, caller: Enroller) -> Reply:
    def work(uploads: list[Upload], parameters: Reply) -> Reply:
        fields = EnrolFields(person_id=wire.subject_parameter(parameters))
        enrolled = enrolment.enrol(service_of(request), caller, uploads[0], fields)
        return {"image_id": enrolled.faces[0].id, "subject": enrolled.person_id}

    return await wire.with_images(request, lanes_of(request).enrol, ("file",), work)


@route(router, "GET", "/recognition/faces")
async def list_faces(
    request: Request,
    caller: Enroller,
    page: Annotated[int, Query(ge=0, le=10**6)] = 0,
    size: Annotated[int, Query(ge=1, le=10_000)] = 20,
    subject: Text = "",
) -> Reply:
    found, total = await lanes_of(request).admin(
        subjects.page_of_faces, service_of(request), caller, subject, page * size, size
    )
    return {
        "faces": [{"image_id": face, "subject": name} for face, name in found],
        "page_number": page,
        "page_size": size,
        "total_pages": -(-total // size),
        "total_elements": total,
    }


@route(router, "DELETE", "/recognition/faces")
async def delete_faces(request: Request, caller: Enroller, subject: Identifier) -> Reply:
    return {"deleted": await lanes_of(request).admin(subjects.clear, service_of(request), caller, subject)}


@route(router, "DELETE", "/recognition/faces/{image_id}")
async def delete_face(request: Request, caller: Enroller, image_id: PathText) -> Reply:
    service, lane = service_of(request), lanes_of(request).admin
    name = await lane(subjects.owner_of, service, caller, image_id)
    await lane(people.erase_face, service, caller, name, image_id)
    return {"image_id": image_id, "subject": name}
