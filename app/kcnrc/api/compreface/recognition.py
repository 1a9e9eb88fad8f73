"""CompreFace's routes that judge images."""

from kcnrc.api.access import AsDoor
from kcnrc.api.compreface import scenes, subjects, wire
from kcnrc.api.compreface.wire import OneImage, Options, Reply, TwoImages, route
from kcnrc.api.dependencies import PathText, ServiceDep
from kcnrc.api.pools import runs_in
from kcnrc.auth.callers import Caller
from kcnrc.calibration.gallery_state import settings_of
from kcnrc.errors import InvalidInput
from kcnrc.gallery.probes import Upload
from kcnrc.schemas.common import validated

router = wire.new_router()


@route(router, "POST", "/recognition/recognize")
@runs_in("attempts")
def recognize(caller: AsDoor, read: OneImage, service: ServiceDep) -> Reply:
    upload, options = _image_and_options(caller, read)
    seen = scenes.recognise(service, caller, upload, options.limit)
    return options.reply(result=options.described(seen, lambda face: {"subjects": [wire.named(face)]}))


@route(router, "POST", "/recognition/faces/{image_id}/verify")
@runs_in("attempts")
def verify_against_subject(caller: AsDoor, image_id: PathText, read: OneImage, service: ServiceDep) -> Reply:
    upload, options = _image_and_options(caller, read)
    claimed_id = subjects.owner_of(service.store, caller, image_id)
    seen = scenes.recognise(service, caller, upload, options.limit, claimed_id)
    return options.reply(result=options.described(seen, wire.named))


@route(router, "POST", "/detection/detect")
@runs_in("attempts")
def detect(caller: AsDoor, read: OneImage, service: ServiceDep) -> Reply:
    upload, options = _image_and_options(caller, read)
    return options.reply(result=options.described(scenes.detect(service.features, caller, upload, options.limit)))


@route(router, "POST", "/verification/verify")
@runs_in("attempts")
def verify_two_images(caller: AsDoor, read: TwoImages, service: ServiceDep) -> Reply:
    (source, target), parameters = read()
    options = validated(Options, parameters)
    known, seen = scenes.compare(service, caller, source, target, options.limit)
    matches = options.described(seen, lambda face: {"similarity": wire.similarity(face)})
    return {"result": [options.reply(source_image_face=options.described([known])[0], face_matches=matches)]}


def _image_and_options(caller: Caller, read: OneImage) -> tuple[Upload, Options]:
    (upload,), parameters = read()
    options = validated(Options, parameters)
    if not options.detect_faces and not settings_of(caller.gallery).cropped:
        raise InvalidInput("invalid_field", "detect_faces=false needs a gallery with `cropped` set.")
    return upload, options
