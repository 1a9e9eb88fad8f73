"""CompreFace's routes that judge images."""

import time
from collections.abc import Callable
from typing import Any

from fastapi import Request

from kcnrc.api.access import Door, PathText, lanes_of, service_of
from kcnrc.api.compreface import wire
from kcnrc.api.compreface.wire import Options, route
from kcnrc.errors import InvalidInput
from kcnrc.gallery import scenes, subjects
from kcnrc.gallery.probes import Upload
from kcnrc.gallery.scenes import SeenFace
from kcnrc.gallery.service import Caller
from kcnrc.gallery.snapshot import settings_of
from kcnrc.schemas.common import validated

Reply = dict[str, Any]
router = wire.new_router()


def _largest_first(
    seen: list[SeenFace], options: Options, started: float, extra: Callable[[SeenFace], Reply]
) -> list[Reply]:
    milliseconds = (time.perf_counter() - started) * 1e3
    ordered = sorted(seen, key=lambda face: -face.sighting.face.in_picture.side)
    return [wire.described(face, options, milliseconds) | extra(face) for face in ordered]


async def _faces_in_file(
    request: Request, caller: Caller, find: Callable[[Upload, int], list[SeenFace]], extra: Callable[[SeenFace], Reply]
) -> Reply:
    def work(uploads: list[Upload], parameters: Reply) -> Reply:
        options, started = validated(Options, parameters), time.perf_counter()
        if not options.detect_faces and not settings_of(caller.gallery).cropped:
            raise InvalidInput("invalid_field", "detect_faces=false needs a gallery with `cropped` set.")
        return {"result": _largest_first(find(uploads[0], options.limit), options, started, extra)} | wire.versions(
            options
        )

    return await wire.with_images(request, lanes_of(request).door, ("file",), work)


@route(router, "POST", "/recognition/recognize")
async def recognize(request: Request, caller: Door) -> Reply:
    return await _faces_in_file(
        request,
        caller,
        lambda upload, limit: scenes.recognise(service_of(request), caller, upload, limit),
        lambda face: {"subjects": [wire.named(face)]},
    )


@route(router, "POST", "/recognition/faces/{image_id}/verify")
async def verify_against_subject(request: Request, caller: Door, image_id: PathText) -> Reply:
    service = service_of(request)
    return await _faces_in_file(
        request,
        caller,
        lambda upload, limit: scenes.recognise(
            service, caller, upload, limit, subjects.owner_of(service, caller, image_id)
        ),
        wire.named,
    )


@route(router, "POST", "/detection/detect")
async def detect(request: Request, caller: Door) -> Reply:
    return await _faces_in_file(
        request, caller, lambda upload, limit: scenes.detect(service_of(request), caller, upload, limit), lambda _: {}
    )


@route(router, "POST", "/verification/verify")
async def verify_two_images(request: Request, caller: Door) -> Reply:
    def work(uploads: list[Upload], parameters: Reply) -> Reply:
        options, started = validated(Options, parameters), time.perf_counter()
        source, seen = scenes.compare(service_of(request), caller, uploads[0], uploads[1], options.limit)
        result = {
            "source_image_face": _largest_first([source], options, started, lambda _: {})[0],
            "face_matches": _largest_first(seen, options, started, lambda face: {"similarity": wire.similarity(face)}),
        }
        return {"result": [result | wire.versions(options)]}

    return await wire.with_images(request, lanes_of(request).door, ("source_image", "target_image"), work)
