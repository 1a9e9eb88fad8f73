"""Refuses what a route would ignore: `DELETE /v1/people/x?galery=annex` must not erase from `default`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, get_origin
from urllib.parse import unquote_plus

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel

from kcnrc import limits
from kcnrc.api.bodies import parse_json
from kcnrc.errors import InvalidInput
from kcnrc.schemas.common import NoFields, validated


async def refuse_unused_input(request: Request) -> None:
    route: APIRoute = request.scope["route"]
    bodies = (route.openapi_extra or {}).get("requestBody", {}).get("content", {})
    if request.scope["query_string"]:
        form = bodies.get("multipart/form-data", {}).get("schema", {}).get("properties", {})
        _check_query(request, route, form.keys() - {"image"})
    if not bodies and not route.body_field:
        await _check_no_body(request)


def _check_query(request: Request, route: APIRoute, form_fields: set[str]) -> None:
    """A form's fields may come in the query too; the form's reader checks those for repeats."""
    # The clients send `gallery` with every call, also where it means nothing.
    repeatable = {"gallery": False} | dict(_declared(route.dependant)) | dict.fromkeys(form_fields, True)
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in repeatable:
            raise _invalid(name, f"no such query parameter; this route takes {', '.join(sorted(repeatable))}")
        if count > 1 and not repeatable[name]:
            raise _invalid(name, "was sent twice")
    for part in request.scope["query_string"].decode("latin-1").split("&"):
        if part and "=" not in part:  # A bare `?dry_run` would count as omitted.
            raise _invalid(unquote_plus(part), "needs `=` and a value")


def _declared(dependant: Dependant) -> Iterator[tuple[str, bool]]:
    """Each query parameter's name, and whether it is a list."""
    for parameter in dependant.query_params:
        kind: Any = parameter.field_info.annotation
        if get_origin(kind) is None and issubclass(kind, BaseModel):
            yield from ((name, get_origin(field.annotation) is list) for name, field in kind.model_fields.items())
        else:
            yield parameter.alias, get_origin(kind) is list
    for dependency in dependant.dependencies:
        yield from _declared(dependency)


async def _check_no_body(request: Request) -> None:
    async with request.app.state.bodies.read(request, limits.PLAIN_BODY_BYTES) as body:
        text = body.strip()
    if text.startswith(b"{"):
        validated(NoFields, parse_json(text))
    elif text not in (b"", b"null"):  # Some libraries send `{}` or `null` for no body.
        raise _invalid("body", "this route takes none")


def _invalid(name: str, cause: str) -> InvalidInput:
    return InvalidInput("invalid_field", f"{name[:40]}: {cause}.")
