"""What routes ask for: the service, a key with enough rights, and ids from the path."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ParamSpec, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request
from pydantic import BeforeValidator

from kcnrc.api.compreface import wire
from kcnrc.api.lanes import Lanes
from kcnrc.api.parameters import refuse_unused_input
from kcnrc.errors import Unauthenticated, Unavailable
from kcnrc.gallery import keys
from kcnrc.gallery.service import Caller, Service, no_such_gallery
from kcnrc.schemas.common import Identifier, Slug
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow

P = ParamSpec("P")
T = TypeVar("T")
_CONFIRM_S = 4
# Routing sees the path still encoded, so that an id may hold a slash.
PathText = Annotated[Identifier, BeforeValidator(lambda text: unquote(text, errors="strict")), Path()]
Limit = Annotated[int, Query(ge=1, le=1000, description="Items a page.")]
Cursor = Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$", description="The page before's `next`.")]


def service_of(request: Request) -> Service:
    return request.app.state.service  # type: ignore[no-any-return]


def lanes_of(request: Request) -> Lanes:
    return request.app.state.lanes  # type: ignore[no-any-return]


async def promptly(request: Request, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """A replica that cannot confirm that it is current says so, even if the database only hangs."""
    try:
        async with asyncio.timeout(_CONFIRM_S):
            return await lanes_of(request).keys(work, *args, **kwargs)
    except TimeoutError:
        raise Unavailable("database_unavailable", "The database does not answer.") from None


async def authorise(request: Request, role: str, gallery_id: str | None = None) -> tuple[KeyRow, GalleryRow | None]:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    secret = (token if scheme.lower() == "bearer" else request.headers.get("x-api-key", "")).strip()
    if not secret:
        raise Unauthenticated("missing_key", "Send a key as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")
    secret = secret.encode("latin-1").decode(errors="replace")
    address = request.client.host if request.client else ""
    key, gallery = await promptly(request, keys.authenticate, service_of(request), secret, gallery_id, address)
    request.scope["key_id"] = key.id
    keys.require_role(key, role)
    return key, gallery


async def _check_input(request: Request) -> None:
    """Follows the checks of the key, so that only a caller who may use a route learns what it takes."""
    if not request.scope["path"].startswith(wire.PREFIX):  # CompreFace's clients send extras, and it ignores them.
        await refuse_unused_input(request)


async def caller_in(request: Request, role: str, gallery_id: str | None) -> Caller:
    key, gallery = await authorise(request, role, gallery_id)
    keys.require_gallery(key, gallery_id or key.home_gallery)
    await _check_input(request)
    if gallery is None:
        raise no_such_gallery()
    return Caller(key, gallery)


@dataclass(frozen=True)
class _InGallery:
    role: str

    async def __call__(
        self,
        request: Request,
        gallery: Annotated[Slug | None, Query(description="By default the key's only gallery, else `default`.")] = None,
    ) -> Caller:
        return await caller_in(request, self.role, gallery)


@dataclass(frozen=True)
class _Key:
    role: str
    unlimited: bool = False
    filters_by_gallery: bool = False

    async def __call__(self, request: Request) -> KeyRow:
        key, _ = await authorise(request, self.role)
        if self.unlimited:
            keys.require_gallery(key, None)
        if self.filters_by_gallery and (gallery_id := request.query_params.get("gallery")):
            keys.require_gallery(key, gallery_id)
        await _check_input(request)
        return key


Door = Annotated[Caller, Depends(_InGallery("door"))]
Enroller = Annotated[Caller, Depends(_InGallery("enroller"))]
Admin = Annotated[Caller, Depends(_InGallery("admin"))]
AnyKey = Annotated[KeyRow, Depends(_Key("door"))]
Owner = Annotated[KeyRow, Depends(_Key("admin", unlimited=True))]
EnrollerKey = Annotated[KeyRow, Depends(_Key("enroller"))]
AdminKey = Annotated[KeyRow, Depends(_Key("admin"))]
EventsKey = Annotated[KeyRow, Depends(_Key("admin", filters_by_gallery=True))]
