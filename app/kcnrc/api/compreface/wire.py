"""CompreFace's conventions: its errors, its parameters, and how it sends images and faces."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends
from fastapi.responses import JSONResponse
from pydantic import AfterValidator, BaseModel, Field, PrivateAttr
from starlette.datastructures import QueryParams

from kcnrc import __version__
from kcnrc.api.bodies import ImageBody, parse_json
from kcnrc.api.compreface.scenes import SeenFace
from kcnrc.api.route import Route
from kcnrc.api.uploads import as_text, from_base64, is_json, is_multipart, multipart_parts
from kcnrc.errors import InvalidInput, KcnrcError
from kcnrc.gallery.probes import Upload
from kcnrc.schemas.common import Identifier, validated
from kcnrc.schemas.reasons import ADVICE

Reply = dict[str, Any]
PREFIX = "/api/v1"
NO_SUBJECT = "unknown"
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
    return APIRouter(prefix=PREFIX, include_in_schema=False, route_class=Route)


def route[F: Callable[..., Any]](router: APIRouter, method: str, path: str, status: int = 200) -> Callable[[F], F]:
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
    if name.strip().casefold() == NO_SUBJECT:
        raise ValueError(f"`{NO_SUBJECT}` is reserved for faces that match nobody")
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
    _started: float = PrivateAttr(default_factory=time.perf_counter)

    def reply(self, **fields: Any) -> Reply:
        versions = dict.fromkeys(("detector", "calculator"), f"kcnrc {__version__}")
        return fields | ({"plugins_versions": versions} if self.status else {})

    def described(self, seen: list[SeenFace], extra: Callable[[SeenFace], Reply] = lambda _: {}) -> list[Reply]:
        """Largest first."""
        ordered = sorted(seen, key=lambda face: -face.sighting.face.in_picture.side)
        return [self._described(face) | extra(face) for face in ordered]

    def _described(self, face: SeenFace) -> Reply:
        (x, y, width, height), found = face.sighting.box(), face.sighting.face.in_picture
        corners = {"x_min": x, "y_min": y, "x_max": x + width, "y_max": y + height}
        reply: Reply = {"box": {"probability": round(found.confidence or 1, 5), **corners}}
        if "landmarks" in re.split(r"[,\s]+", self.face_plugins):
            reply["landmarks"] = found.landmarks.round().astype(int).tolist()
        if self.status:
            reply["execution_time"] = {"detector": round((time.perf_counter() - self._started) * 1e3, 1)}
        return reply


@dataclass(frozen=True)
class _NamedImages(ImageBody):
    names: tuple[str, ...]

    def parse(self, body: bytes, content_type: str, query: QueryParams) -> tuple[list[Upload], Reply]:
        """One upload for each name, and the parameters."""
        parameters = {name: value for name, value in query.items() if value}
        images: dict[str, bytes] = {}
        if is_multipart(content_type):
            parts = multipart_parts(body, content_type)
            images = {name: value for name, value in parts if name in self.names}
            parameters |= {name: as_text(name, value) for name, value in parts if name not in self.names}
        elif is_json(body) and isinstance(fields := parse_json(body), dict):
            images = {name: from_base64(fields[name], name) for name in self.names if isinstance(fields.get(name), str)}
        if missing := [name for name in self.names if name not in images]:
            raise InvalidInput("missing_part", f"Required part {missing[0]} is missing")
        return [Upload([images[name]], image_field=name) for name in self.names], parameters


_Images = Callable[[], tuple[list[Upload], Reply]]
OneImage = Annotated[_Images, Depends(_NamedImages(("file",)))]
TwoImages = Annotated[_Images, Depends(_NamedImages(("source_image", "target_image")))]


def subject_parameter(parameters: dict[str, Any]) -> str:
    if "subject" not in parameters:
        raise InvalidInput("missing_parameter", "Required parameter subject is missing")
    return validated(NewSubject, parameters).subject


def similarity(face: SeenFace) -> float:
    """Our decision, on the scale that clients compare with their own cut-offs."""
    if not (face.answer and face.answer.decision == "match"):
        return 0.0
    score, threshold = face.answer.score or 0, face.answer.threshold or 0
    return round(_LOWEST_MATCH + (1 - _LOWEST_MATCH) * min((score - threshold) / max(1 - threshold, 1e-9), 1), 5)


def named(face: SeenFace) -> Reply:
    person = face.answer and face.answer.person
    return {"subject": person.id if person else NO_SUBJECT, "similarity": similarity(face)}
