"""Describes what FastAPI cannot see: keys and problem documents."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from kcnrc.api.problems import MEDIA_TYPE
from kcnrc.schemas.common import Problem

_PROBLEMS = {
    "401": "No key, or one that is unknown or revoked.",
    "403": "The key's role or galleries do not allow this.",
    "404": "No such gallery, door, person or face.",
    "408": "The body came too slowly.",
    "409": "The request conflicts with what is stored.",
    "413": "Over a limit on size.",
    "422": "The input cannot be used; `detail` names the field.",
    "429": "Too many failed attempts or bad keys; see `Retry-After`.",
    "503": "Not now; see `Retry-After`.",
}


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
