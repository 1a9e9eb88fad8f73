"""The keys that routes ask for. `Route` checks them before it reads a body."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, ClassVar

from fastapi import Depends, Request
from pydantic import BaseModel, Field

from kcnrc.api.pools import with_database_timeout
from kcnrc.auth.callers import Caller, invalid_key, require_gallery, require_role
from kcnrc.doors import management
from kcnrc.errors import Forbidden, InvalidInput, TooOften, Unauthenticated
from kcnrc.schemas.common import Slug, validated
from kcnrc.service.wiring import Service
from kcnrc.store import galleries, keys
from kcnrc.store.keys import KeyRow
from kcnrc.store.tables import now

_LAST_USE_PRECISION = timedelta(minutes=1)


class _Named(BaseModel):
    gallery: Slug | None = Field(description="By default the key's own gallery, else `default`.")
    door: Slug | None = Field(description="For an admin: judge as at this door, but only as a trial.")


def sent_key(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return (token if scheme.lower() == "bearer" else request.headers.get("x-api-key", "")).strip()


@dataclass(frozen=True)
class NeedsKey:
    role: str | None  # None for any.
    for_all_galleries: bool = False
    filters_by_gallery: bool = False
    query_parameters: ClassVar[tuple[str, ...]] = ()  # `check` validates these, so FastAPI need not.

    async def __call__(self, request: Request) -> Any:
        if request.scope["caller"] is None:
            raise galleries.not_found()
        return request.scope["caller"]

    def openapi_parameters(self) -> list[dict[str, Any]]:
        schemas = _Named.model_json_schema()["properties"]
        return [
            {"name": name, "in": "query", "required": False, "schema": schemas[name], "description": field.description}
            for name, field in _Named.model_fields.items()
            if name in self.query_parameters
        ]

    async def check(self, request: Request) -> None:
        if not (secret := sent_key(request)):
            raise Unauthenticated("missing_key", "Send a key as `Authorization: Bearer KEY` or `X-API-Key: KEY`.")
        digest, service = keys.digest_of(secret.encode("latin-1").decode(errors="replace")), request.app.state.service
        request.scope["caller"] = await with_database_timeout(lambda: self._caller(request, digest, service))

    def _caller(self, request: Request, digest: bytes, service: Service) -> Any:
        """The key is looked up first, so that failures from the same address never lock out a good one."""
        query = request.query_params
        gallery_id = request.path_params.get("gallery_id") or query.get("gallery")
        named = validated(_Named, {"gallery": gallery_id, "door": query.get("door")})
        with service.database.read() as connection:
            if (found := keys.authenticate(connection, digest, named.gallery)) is None:
                if wait := service.bad_keys.count_failure(request.client.host if request.client else ""):
                    raise TooOften("too_many_failures", "Too many bad keys came from this address.", retry_after=wait)
                raise invalid_key()
            key, door, gallery = found
            request.scope["key_id"] = key.id
            if key.last_used_at is None or now() - key.last_used_at > _LAST_USE_PRECISION:
                service.key_use.note(key.row_id, now())
            if self.role:
                require_role(key, self.role)
            if not isinstance(self, NeedsGallery):
                if self.for_all_galleries or (self.filters_by_gallery and named.gallery):
                    require_gallery(key, None if self.for_all_galleries else named.gallery)
                return key
            if isinstance(self, NeedsDoor) and named.door not in (None, key.door):
                if key.role != "admin":
                    raise Forbidden("role_required", "door: only an `admin` key may try another door.")
                door = management.existing(connection, key, named.door or "")
                if named.gallery not in (None, door.gallery):
                    raise InvalidInput("invalid_field", f"gallery: this door's is {door.gallery}.")
                named.gallery, gallery = door.gallery, galleries.find(connection, door.gallery)
        require_gallery(key, named.gallery or key.home_gallery)
        return gallery and Caller(key, gallery, door)


class NeedsGallery(NeedsKey):
    query_parameters: ClassVar[tuple[str, ...]] = ("gallery",)


class NeedsDoor(NeedsGallery):
    query_parameters = ("gallery", "door")


AsDoor = Annotated[Caller, Depends(NeedsDoor("door"))]
AsEnroller = Annotated[Caller, Depends(NeedsGallery("enroller"))]
AsAdmin = Annotated[Caller, Depends(NeedsGallery("admin"))]
AnyKey = Annotated[KeyRow, Depends(NeedsKey(None))]
EnrollerKey = Annotated[KeyRow, Depends(NeedsKey("enroller"))]
AdminKey = Annotated[KeyRow, Depends(NeedsKey("admin"))]
EventsKey = Annotated[KeyRow, Depends(NeedsKey("auditor", filters_by_gallery=True))]
OwnerKey = Annotated[KeyRow, Depends(NeedsKey("admin", for_all_galleries=True))]
