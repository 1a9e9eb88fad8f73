"""CompreFace's conventions: its errors, its parameters, and how it sends images and faces."""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, Field

from kcnrc import __version__, limits
from kcnrc.api.bodies import parse_json
from kcnrc.api.lanes import Lane
from kcnrc.api.uploads import as_text, from_base64, is_json, is_multipart, multipart_parts
from kcnrc.errors import InvalidInput, KcnrcError
from kcnrc.gallery.probes import Upload
from kcnrc.gallery.scenes import SeenFace
from kcnrc.reasons import ADVICE
from kcnrc.schemas.common import Identifier, validated

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
PREFIX = "/api/v1"
NOBODY = "unknown"
_LOWEST_MATCH = 0.81  # Clients accept from 0.5, 0.6 or 0.8 on, and ignore what is under 0.4.
_CODES = {
    "missing_key": (400, 20),
    **dict.fromkeys(("invalid_key", "role_required", "gallery_forbidden", "gallery_not_found"), (404, 10)),
    **dict.fromkeys((*ADVICE, "unreadable_image", "empty_image"), (400, 28)),
    "several_faces": (400, 31),
    "invalid_base64": (400, 21),
    "missing_parameter": (400, 33),
    "missing_part": (400, 34),
    "person_not_found": (404, 42),
    "person_exists": (400, 43),
    "face_not_found": (404, 44),
}

# The native messages advise overrides that these routes do not take.
_MESSAGES = {
    "no_face": "No face is found in the given image",
    "lookalike": "This face already matches another subject. If they are different people, use POST /v1/enroll.",
    "mismatch": "This face is unlike the subject's other photos. If it is the same person, use POST /v1/enroll.",
}


def new_router() -> APIRouter:
    return APIRouter(prefix=PREFIX, include_in_schema=False)


def route(router: APIRouter, method: str, path: str, status: int = 200) -> Callable[[F], F]:
    """With and without a trailing slash."""

    def add(endpoint: F) -> F:
        for form in (path, f"{path}/"):
            router.add_api_route(form, endpoint, methods=[method], status_code=status, response_model=None)
        return endpoint

    return add


def error_reply(error: KcnrcError, headers: dict[str, str] | None) -> JSONResponse:
    status, code = _CODES.get(error.code, (400, 26) if error.status in (409, 422) else (error.status, 0))
    message = _MESSAGES.get(error.code, error.detail)
    return JSONResponse({"message": message, "code": code}, status, None if error.status == 401 else headers)


def _not_reserved(name: str) -> str:
    if name.strip().casefold() == NOBODY:
        raise ValueError(f"`{NOBODY}` is reserved for faces that match nobody")
    return name


class NewSubject(BaseModel):
    subject: Annotated[Identifier, AfterValidator(_not_reserved)]


class Options(BaseModel):
    limit: int = Field(default=0, ge=0)
    det_prob_threshold: float = Field(default=0, ge=0, le=1)
    prediction_count: int = Field(default=1, ge=0)
    face_plugins: str = ""
    status: bool = False
    detect_faces: bool = True


async def with_images(
    request: Request, lane: Lane, names: tuple[str, ...], work: Callable[[list[Upload], dict[str, Any]], T]
) -> T:
    """`work` gets one upload for each name, and the parameters."""

    def run(body: bytes) -> T:
        parameters = {name: value for name, value in request.query_params.items() if value}
        images: dict[str, bytes] = {}
        if is_multipart(content_type := request.headers.get("content-type", "")):
            parts = multipart_parts(body, content_type)
            images = {name: value for name, value in parts if name in names}
            parameters |= {name: as_text(name, value) for name, value in parts if name not in names}
        elif is_json(body) and isinstance(fields := parse_json(body), dict):
            images = {name: from_base64(fields[name], name) for name in names if isinstance(fields.get(name), str)}
        if missing := [name for name in names if name not in images]:
            raise InvalidInput("missing_part", f"Required part {missing[0]} is missing")
        return work([Upload([images[name]], image_field=name) for name in names], parameters)

    async with request.app.state.bodies.read(request, limits.BODY_BYTES) as body:
        return await lane(run, body)


def subject_parameter(parameters: dict[str, Any]) -> str:
    if "subject" not in parameters:
        raise InvalidInput("missing_parameter", "Required parameter subject is missing")
    return validated(NewSubject, parameters).subject


def similarity(face: SeenFace) -> float:
    """Our decision, on the scale that clients compare with their own cut-offs."""
    return 0.0 if face.margin is None else round(_LOWEST_MATCH + (1 - _LOWEST_MATCH) * min(face.margin, 1), 5)


def named(face: SeenFace) -> dict[str, Any]:
    return {"subject": face.person_id or NOBODY, "similarity": similarity(face)}


def described(face: SeenFace, options: Options, milliseconds: float) -> dict[str, Any]:
    (x, y, width, height), found = face.sighting.box(), face.sighting.face.in_picture
    box = {
        "probability": round(found.confidence or 1, 5),
        "x_min": x,
        "y_min": y,
        "x_max": x + width,
        "y_max": y + height,
    }
    reply: dict[str, Any] = {"box": box}
    if "landmarks" in re.split(r"[,\s]+", options.face_plugins):
        reply["landmarks"] = found.landmarks.round().astype(int).tolist()
    if options.status:
        reply["execution_time"] = {"detector": round(milliseconds, 1)}
    return reply


def versions(options: Options) -> dict[str, Any]:
    return (
        {"plugins_versions": dict.fromkeys(("detector", "calculator"), f"kcnrc {__version__}")}
        if options.status
        else {}
    )
