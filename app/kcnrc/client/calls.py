"""What each call sends and returns, written once for both clients."""

import base64
import json
import os
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Concatenate, overload
from urllib.parse import quote

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from kcnrc.errors import InvalidInput
from kcnrc.schemas.cameras import Preview, Replay
from kcnrc.schemas.common import Page
from kcnrc.schemas.decisions import Answer
from kcnrc.schemas.doors import Access, Door, DoorStatus, Lockdown
from kcnrc.schemas.events import Event, IssuedWebhook, PersonExport, Webhook
from kcnrc.schemas.galleries import Gallery, ModelInfo
from kcnrc.schemas.keys import IssuedKey, Key, Role
from kcnrc.schemas.locks import UnlockResult
from kcnrc.schemas.people import Enrolment, Erasure, Group, Person, Restricted
from kcnrc.schemas.rosters import RosterOutcomes
from kcnrc.schemas.schedules import Schedule
lazy from kcnrc.client import AsyncClient, Client

Image = bytes | str | os.PathLike[str]  # Bytes, or a file on this machine.
Vectors = Iterable[Iterable[float]]


@dataclass(frozen=True)
class Call[M: BaseModel | bytes]:
    result: type[M]
    method: str
    path: str
    content: dict[str, Any] = field(default_factory=dict)
    query: dict[str, Any] = field(default_factory=dict)
    repeatable: bool = False  # Whether sending it twice does no more than sending it once.
    only_now: bool = False  # Whether even a try that never arrived is final.


class _Sent[**P, M: BaseModel | bytes]:
    """Turns a method that builds a call into one that the client also sends: blocking, or to await."""

    def __init__(self, build: Callable[Concatenate[Any, P], Call[M]]) -> None:
        self._build = build

    @overload
    def __get__(self, client: Client, owner: Any) -> Callable[P, M]: ...
    @overload
    def __get__(self, client: AsyncClient, owner: Any) -> Callable[P, Coroutine[Any, Any, M]]: ...
    def __get__(self, client: Any, owner: Any) -> Any:
        return owner._sending(self._build).__get__(client)


class Calls:
    @_Sent
    def identify(self, *frames: Image, vectors: Vectors | None = None, door: str | None = None) -> Call[Answer]:
        """One attempt, of up to five frames. With `door`, an admin is judged as at that door, as a trial."""
        return Call(Answer, "POST", "identify", _faces(frames, vectors, {}), {"door": door})

    @_Sent
    def verify(
        self, person_id: str, *frames: Image, vectors: Vectors | None = None, door: str | None = None
    ) -> Call[Answer]:
        return Call(Answer, "POST", "verify", _faces(frames, vectors, {"person_id": person_id}), {"door": door})

    @_Sent
    def enroll(
        self, /, person_id: str, *images: Image, vectors: Vectors | None = None, **fields: Any
    ) -> Call[Enrolment]:
        """`fields` are the person's, `allow_lookalike`, `allow_mismatch` and `dry_run`."""
        return Call(
            Enrolment, "POST", "enroll", _faces(images, vectors, fields | {"person_id": person_id}), repeatable=True
        )

    @_Sent
    def people(
        self, /, *, search: str = "", limit: int = 100, cursor: str | None = None, **filters: Any
    ) -> Call[Page[Person]]:
        """`filters` are `group`, `has_access`, `source` and `sort`."""
        return _get(Page[Person], "people", search=search, limit=limit, cursor=cursor, **filters)

    @_Sent
    def groups(self) -> Call[Page[Group]]:
        return _get(Page[Group], "groups")

    @_Sent
    def access(self, person_id: str, at: datetime | None = None) -> Call[Access]:
        """Which doors would admit the person, and why the others would not."""
        return _get(Access, _path("people", person_id, "access"), at=at)

    @_Sent
    def follow_roster(
        self,
        rows: Sequence[dict[str, Any]],
        *,
        source: str | None = None,
        dry_run: bool = False,
        confirmed: bool = False,
    ) -> Call[RosterOutcomes]:
        """Applies up to 1,000 rows to enrolled people. `kcnrc.importing.sync` follows a whole file."""
        batch = _json({"rows": rows, "source": source, "dry_run": dry_run, "confirmed": confirmed})
        return Call(RosterOutcomes, "POST", "roster", batch, repeatable=True)

    @_Sent
    def face_image(self, person_id: str, face_id: str) -> Call[bytes]:
        """The stored crop, as a JPEG."""
        return _get(bytes, _path("people", person_id, "faces", face_id, "image"))

    @_Sent
    def person(self, person_id: str) -> Call[Person]:
        return _get(Person, _path("people", person_id))

    @_Sent
    def update_person(self, /, person_id: str, **fields: Any) -> Call[Person]:
        return Call(Person, "PATCH", _path("people", person_id), _json(fields), repeatable=True)

    @_Sent
    def restrict_person(self, /, person_id: str, **limits: Any) -> Call[Restricted]:
        """Takes access away, and never gives any. `limits` are `active`, `groups`, dates, `consent`, `dry_run`."""
        return Call(Restricted, "POST", _path("people", person_id, "restrict"), _json(limits), repeatable=True)

    @_Sent
    def export_person(self, person_id: str) -> Call[PersonExport]:
        return _get(PersonExport, _path("people", person_id, "export"))

    @_Sent
    def erase_person(self, person_id: str) -> Call[Erasure]:
        return Call(Erasure, "DELETE", _path("people", person_id))

    @_Sent
    def erase_face(self, person_id: str, face_id: str) -> Call[Erasure]:
        return Call(Erasure, "DELETE", _path("people", person_id, "faces", face_id))

    @_Sent
    def model(self) -> Call[ModelInfo]:
        return _get(ModelInfo, "model")

    @_Sent
    def reload_model(self) -> Call[ModelInfo]:
        return Call(ModelInfo, "POST", "model/reload", repeatable=True)

    @_Sent
    def galleries(self) -> Call[Page[Gallery]]:
        return _get(Page[Gallery], "galleries")

    @_Sent
    def create_gallery(self, /, gallery_id: str, **settings: Any) -> Call[Gallery]:
        return Call(Gallery, "POST", "galleries", _json(settings | {"id": gallery_id}))

    @_Sent
    def update_gallery(self, /, gallery_id: str, **settings: Any) -> Call[Gallery]:
        return Call(Gallery, "PATCH", _path("galleries", gallery_id), _json(settings), repeatable=True)

    @_Sent
    def delete_gallery(self, gallery_id: str) -> Call[Erasure]:
        return Call(Erasure, "DELETE", _path("galleries", gallery_id))

    @_Sent
    def doors(self) -> Call[Page[Door]]:
        return _get(Page[Door], "doors")

    @_Sent
    def door(self, door_id: str) -> Call[DoorStatus]:
        return _get(DoorStatus, _path("doors", door_id))

    @_Sent
    def create_door(self, /, door_id: str, **fields: Any) -> Call[Door]:
        """docs/doors.md lists the `fields`."""
        return Call(Door, "POST", "doors", _json(fields | {"id": door_id}))

    @_Sent
    def update_door(self, /, door_id: str, **fields: Any) -> Call[Door]:
        return Call(Door, "PATCH", _path("doors", door_id), _json(fields), repeatable=True)

    @_Sent
    def delete_door(self, door_id: str) -> Call[Door]:
        """Also revokes its keys."""
        return Call(Door, "DELETE", _path("doors", door_id))

    @_Sent
    def preview_door(self, door_id: str) -> Call[Preview]:
        return _get(Preview, _path("doors", door_id, "preview"))

    @_Sent
    def try_door(self, door_id: str, video: Image) -> Call[Replay]:
        """What the door would do with a recording, given as bytes or as a file."""
        content = video if isinstance(video, bytes) else Path(video).read_bytes()
        return Call(Replay, "POST", _path("doors", door_id, "try"), {"content": content})

    @_Sent
    def unlock_door(self, door_id: str) -> Call[UnlockResult]:
        """Opens the door, to test its lock. It is never retried, as it would then open late."""
        return Call(UnlockResult, "POST", _path("doors", door_id, "unlock"), only_now=True)

    @_Sent
    def schedules(self) -> Call[Page[Schedule]]:
        return _get(Page[Schedule], "schedules")

    @_Sent
    def schedule(self, schedule_id: str) -> Call[Schedule]:
        return _get(Schedule, _path("schedules", schedule_id))

    @_Sent
    def create_schedule(self, /, schedule_id: str, **fields: Any) -> Call[Schedule]:
        """`fields` are `timezone`, `weekly`, `holidays` and `name`."""
        return Call(Schedule, "POST", "schedules", _json(fields | {"id": schedule_id}))

    @_Sent
    def update_schedule(self, /, schedule_id: str, **fields: Any) -> Call[Schedule]:
        return Call(Schedule, "PATCH", _path("schedules", schedule_id), _json(fields), repeatable=True)

    @_Sent
    def delete_schedule(self, schedule_id: str) -> Call[Schedule]:
        return Call(Schedule, "DELETE", _path("schedules", schedule_id))

    @_Sent
    def lockdown(self) -> Call[Lockdown]:
        """The doors that a lockdown of all doors holds now."""
        return _get(Lockdown, "lockdown")

    @_Sent
    def start_lockdown(self) -> Call[Lockdown]:
        return Call(Lockdown, "POST", "lockdown", repeatable=True)

    @_Sent
    def lift_lockdown(self) -> Call[Lockdown]:
        return Call(Lockdown, "DELETE", "lockdown")

    @_Sent
    def keys(self) -> Call[Page[Key]]:
        return _get(Page[Key], "keys")

    @_Sent
    def create_key(self, /, name: str, role: Role, **fields: Any) -> Call[IssuedKey]:
        return Call(IssuedKey, "POST", "keys", _json(fields | {"name": name, "role": role}))

    @_Sent
    def revoke_key(self, key_id: str) -> Call[Key]:
        return Call(Key, "DELETE", _path("keys", key_id), repeatable=True)

    @_Sent
    def events(self, /, **filters: Any) -> Call[Page[Event]]:
        return _get(Page[Event], "events", **filters)

    @_Sent
    def export_events(self, /, **filters: Any) -> Call[bytes]:
        """CSV in UTF-8. It takes the filters of `events`, and `timezone`."""
        return _get(bytes, "events/export", **filters)

    @_Sent
    def snapshot(self, event_id: str) -> Call[bytes]:
        """The face of a refused attempt, as a JPEG."""
        return _get(bytes, _path("events", event_id, "snapshot"))

    @_Sent
    def create_webhook(self, /, url: str, **fields: Any) -> Call[IssuedWebhook]:
        return Call(IssuedWebhook, "POST", "webhooks", _json(fields | {"url": url}))

    @_Sent
    def delete_webhook(self, webhook_id: str) -> Call[Webhook]:
        return Call(Webhook, "DELETE", _path("webhooks", webhook_id))


def _get[M: BaseModel | bytes](result: type[M], path: str, **query: Any) -> Call[M]:
    return Call(result, "GET", path, query=to_jsonable_python(query), repeatable=True)


def _json(fields: dict[str, Any]) -> dict[str, Any]:
    return {"json": to_jsonable_python(fields)}


def _path(*parts: str) -> str:
    if {"", ".", ".."} & set(parts):  # Which would name another route.
        raise InvalidInput("invalid_field", "An id must not be empty, '.' or '..'.")
    return "/".join(quote(part, safe="") for part in parts)


def _faces(images: Sequence[Image], vectors: Vectors | None, fields: dict[str, Any]) -> dict[str, Any]:
    if bool(images) == (vectors is not None):
        raise InvalidInput("invalid_field", "Give either images or vectors.")
    if vectors is not None:
        return _json(fields | {"vectors": [list(map(float, vector)) for vector in vectors]})
    contents = [image if isinstance(image, bytes) else Path(image).read_bytes() for image in images]
    if any(value in (None, "") for value in fields.values()):  # A form cannot say "clear this field".
        return _json(fields | {"images": [base64.b64encode(content).decode() for content in contents]})
    form = {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in to_jsonable_python(fields).items()
    }
    return {"files": [("image", content) for content in contents], "data": form}
