"""What every API route does first: check the key, refuse input that it would ignore, and read its body."""

import inspect
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, get_origin
from urllib.parse import unquote_plus

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.datastructures import MutableHeaders

from kcnrc import limits
from kcnrc.api.access import NeedsKey
from kcnrc.api.bodies import ImageBody, ReadRequest, parse_json
from kcnrc.api.pools import current_pools, runs_in
from kcnrc.errors import InvalidInput
from kcnrc.schemas.common import NoFields, validated


def new_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=Route)


class Route(APIRoute):
    """A blocking endpoint runs in the admin pool, unless `runs_in` has named another."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(
            path, endpoint if inspect.iscoroutinefunction(endpoint) else runs_in("admin")(endpoint), **options
        )
        needs = [dependency.call for dependency in self.dependant.dependencies]
        self._key = next((one for one in needs if isinstance(one, NeedsKey)), None)
        self._images = next((one for one in needs if isinstance(one, ImageBody)), None)
        # Whether each may be repeated. The clients send `gallery` with every call, also where it means nothing.
        self._parameters = {"gallery": False} | dict(_query_parameters(self.dependant))
        if self._images:  # A form's fields may come in the query too; its reader checks those for repeats.
            self._parameters |= dict.fromkeys(self._images.field_names(), True)
        # Probes carry cache-busters, and CompreFace's clients send extras.
        self._strict = path.startswith("/v1/")
        self.openapi_extra = self._images.openapi() if self._images else {} if self._key else {"security": []}
        if self._key and self._key.query_parameters:
            self._parameters |= dict.fromkeys(self._key.query_parameters, False)
            self.openapi_extra["parameters"] = self._key.openapi_parameters()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def check_and_handle(request: Request) -> Response:
            current_pools.set(request.app.state.pools)
            if self._key:
                await self._key.check(request)
            if self._strict and request.scope["query_string"]:
                self._check_query(request)
            limit = limits.BODY_BYTES if self._images else limits.PLAIN_BODY_BYTES
            async with request.app.state.bodies.read(request, limit) as body:
                if self.body_field:  # Clients often send JSON under another content type.
                    MutableHeaders(scope=request.scope)["content-type"] = "application/json"
                elif self._strict and not self._images:
                    _check_no_body(body.strip())
                return await handle(ReadRequest(request, body, parse_json(body) if self.body_field else None))

        return check_and_handle

    def _check_query(self, request: Request) -> None:
        """`DELETE /v1/people/x?galery=annex` must not erase from `default`."""
        for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
            if name not in self._parameters:
                raise _invalid(name, f"no such query parameter; this route takes {', '.join(sorted(self._parameters))}")
            if count > 1 and not self._parameters[name]:
                raise _invalid(name, "was sent twice")
        for part in request.scope["query_string"].decode("latin-1").split("&"):
            if part and "=" not in part:  # A bare `?dry_run` would count as omitted.
                raise _invalid(unquote_plus(part), "needs `=` and a value")


def _query_parameters(dependant: Dependant) -> Iterator[tuple[str, bool]]:
    """Each one's name, and whether it is a list."""
    for parameter in dependant.query_params:
        kind: Any = parameter.field_info.annotation
        if get_origin(kind) is None and issubclass(kind, BaseModel):
            yield from ((name, get_origin(field.annotation) is list) for name, field in kind.model_fields.items())
        else:
            yield parameter.alias, get_origin(kind) is list
    for dependency in dependant.dependencies:
        yield from _query_parameters(dependency)


def _check_no_body(body: bytes) -> None:
    if body.startswith(b"{"):
        validated(NoFields, parse_json(body))
    elif body not in (b"", b"null"):  # Some libraries send `{}` or `null` for no body.
        raise _invalid("body", "this route takes none")


def _invalid(name: str, cause: str) -> InvalidInput:
    return InvalidInput("invalid_field", f"{name[:40]}: {cause}.")
