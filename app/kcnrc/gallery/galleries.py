"""Creating, changing and deleting galleries."""

from typing import Any

from sqlalchemy import Connection

from kcnrc.errors import Conflict, InvalidInput, Unavailable
from kcnrc.gallery.service import Caller, Service
from kcnrc.gallery.snapshot import settings_of
from kcnrc.schemas.galleries import Gallery, GalleryFields, GallerySettings, NewGallery
from kcnrc.schemas.people import Erasure
from kcnrc.store import faces, galleries
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import DEFAULT_GALLERY, KeyRow


def describe(service: Service, row: GalleryRow) -> Gallery:
    return Gallery(id=row.id, features=service.features(row), created_at=row.created_at, **row.settings)


def visible_to(service: Service, key: KeyRow) -> list[Gallery]:
    with service.database.read() as connection:
        rows = galleries.every(connection)
    return [describe(service, row) for row in rows if key.galleries is None or row.id in key.galleries]


def create(service: Service, key: KeyRow, fields: NewGallery) -> Gallery:
    _check_features(service, fields.features)
    with service.database.write() as connection:
        if galleries.find(connection, fields.id):
            raise Conflict("gallery_exists", "id: a gallery has that id already.")
        settings = _settings({"cropped": fields.features == "pixels"}, fields)
        row = galleries.add(connection, fields.id, features=fields.features, settings=settings)
        Caller(key, row).record(connection, "gallery.created", **fields.given())
    return describe(service, row)


def update(service: Service, caller: Caller, fields: GalleryFields) -> Gallery:
    _check_features(service, fields.features)
    with service.database.write() as connection:
        row = service.reread(caller.gallery, connection)
        values: dict[str, Any] = {"settings": _settings(row.settings, fields)}
        if fields.features:
            values |= _switch(connection, row, fields.features)
        if settings_of(row).store_crops and not values["settings"]["store_crops"]:
            faces.remove_crops(connection, row.key)
        row = galleries.change(connection, row.key, **values)
        caller.record(connection, "gallery.updated", **fields.given())
    service.database.scrub()
    return describe(service, row)


def delete(service: Service, caller: Caller) -> Erasure:
    """The default gallery is emptied and reset instead, so that it is always there."""
    with service.database.write() as connection:
        row = service.reread(caller.gallery, connection)
        count = faces.count(connection, row.key)
        galleries.remove(connection, row.key)
        if row.id == DEFAULT_GALLERY:
            galleries.add(connection, row.id, settings=GallerySettings().model_dump())
        caller.record(connection, "gallery.deleted", faces=count)
        rest = galleries.every(connection)
    service.forget_all_but(rest)
    return Erasure(erasure="complete" if service.database.scrub() else "pending", faces=count)


def _settings(before: dict[str, Any], fields: GalleryFields) -> dict[str, Any]:
    given = {name: value for name, value in fields.given().items() if name in GallerySettings.model_fields}
    return GallerySettings.model_validate(before | given).model_dump()


def _check_features(service: Service, features: str | None) -> None:
    if features is None or features == "vectors":
        return
    if features not in (names := service.catalogue.names()):
        raise InvalidInput("invalid_field", f"features: must be one of {', '.join(names)}.")
    try:
        service.catalogue.pipeline(features)
    except Unavailable as error:
        raise InvalidInput(error.code, f"features: {error.detail}") from error


def _switch(connection: Connection, row: GalleryRow, features: str) -> dict[str, Any]:
    if features == row.features:
        return {}
    if faces.count(connection, row.key):
        raise Conflict("gallery_not_empty", "features: can be changed only while the gallery has no faces.")
    galleries.drop_model(connection, row.key)
    return {"features": features, "pipeline": None, "epoch": galleries.new_epoch()}
