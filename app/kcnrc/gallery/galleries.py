"""Creating, changing and deleting galleries."""

from typing import Any

from kcnrc.errors import Conflict, InvalidInput, Unavailable
from kcnrc.gallery import switching
from kcnrc.gallery.service import Caller, Service
from kcnrc.schemas.galleries import Gallery, GalleryFields, GallerySettings, NewGallery
from kcnrc.schemas.people import Erasure
from kcnrc.store import faces, galleries
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import DEFAULT_GALLERY, KeyRow


def describe(service: Service, row: GalleryRow) -> Gallery:
    return Gallery(
        id=row.id,
        features=service.features(row),
        next_features=row.next_features,
        switch_error=row.switch_error,
        created_at=row.created_at,
        **row.settings,
    )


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
        settings = _settings(row.settings, fields)
        row = galleries.change(connection, row.key, settings=settings)
        if fields.features:
            row = switching.begin(service, connection, row, fields.features)
        if not settings["store_crops"]:
            if row.next_features:
                raise Conflict(
                    "switch_in_progress", "store_crops: the crops are needed until the features have changed."
                )
            faces.remove_crops(connection, row.key)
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
