"""Describes what FastAPI cannot see: keys, problem documents, and bodies that routes read themselves."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel

from kcnrc import limits
from kcnrc.api.problems import MEDIA_TYPE
from kcnrc.schemas.common import Problem

OPEN: dict[str, Any] = {"security": []}
_PROBLEMS = {
    "401": "No key, or one that is unknown or revoked.",
    "403": "The key's role or galleries do not allow this.",
    "404": "No such gallery, person or face.",
    "408": "The body came too slowly.",
    "409": "The request conflicts with what is stored.",
    "413": "Over a limit on size.",
    "422": "The input cannot be used; `detail` names the field.",
    "429": "Too many failed attempts or bad keys; see `Retry-After`.",
    "503": "Not now; see `Retry-After`.",
}
_BINARY = {"type": "string", "format": "binary"}


def takes_json(model: type[BaseModel]) -> dict[str, Any]:
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": model.model_json_schema()}},
        }
    }


def takes_faces(model: type[BaseModel], most: int, **example: Any) -> dict[str, Any]:
    schema = model.model_json_schema()

    def several(item: dict[str, Any], description: str) -> dict[str, Any]:
        return {"type": "array", "items": item, "minItems": 1, "maxItems": most, "description": description}

    def with_fields(**fields: Any) -> dict[str, Any]:
        return schema | {"properties": fields | schema["properties"]}

    vector = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": limits.VECTOR_LENGTH}
    in_json = with_fields(
        images=several({"type": "string"}, "Base64, with or without a `data:` prefix."),
        vectors=several(vector, "In a `vectors` gallery only."),
    )
    content = {
        "multipart/form-data": {"schema": with_fields(image=several(_BINARY, "Image files."))},
        "application/json": {"schema": in_json, "example": example | {"images": ["/9j/4AAQSkZJRg…"]}},
        "application/octet-stream": {"schema": _BINARY | {"description": "One image; other fields go in the query."}},
    }
    return {"requestBody": {"required": True, "content": content}}


def document(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema:
        return app.openapi_schema
    schema = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    components = schema["components"]
    components["securitySchemes"] = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    }
    schema["security"] = [{"bearer": []}, {"header": []}]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["schemas"]["Problem"] = Problem.model_json_schema()
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for operations in schema["paths"].values():
        for operation in operations.values():
            statuses = ["503"] if operation.get("security") == [] else _PROBLEMS
            operation["responses"] |= {one: {"description": _PROBLEMS[one], "content": content} for one in statuses}
    app.openapi_schema = schema
    return schema
