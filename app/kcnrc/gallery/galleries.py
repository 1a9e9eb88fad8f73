"""Creating, changing and deleting galleries."""

from dataclasses import replace
from typing import Any

from kcnrc.errors import Conflict, InvalidInput, Unavailable
from kcnrc.gallery import keys, switching, webhooks
from kcnrc.gallery.service import Caller, Service
from kcnrc.gallery.snapshot import scores_alike
from kcnrc.schemas.galleries import Gallery, GalleryFields, GallerySettings, NewGallery
from kcnrc.schemas.people import Erasure
from kcnrc.store import faces, galleries
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.tables import DEFAULT_GALLERY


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
        settings = GallerySettings(cropped=fields.features == "pixels").model_dump() | _given_settings(fields)
        row = galleries.add(connection, fields.id, features=fields.features, settings=settings)
        Caller(key, row).record(connection, "gallery.created", **fields.given())
    return describe(service, row)


def update(service: Service, caller: Caller, fields: GalleryFields) -> Gallery:
    _check_features(service, fields.features)
    if fields.features:
        switching.try_first(service, caller.gallery, fields.features)
    given = _given_settings(fields)
    # These belong to the features that they are sent with, and so wait for them.
    with_features: dict[str, Any] = {
        name: given.pop(name) for name in ("threshold", "cropped") if fields.features and name in given
    }
    with service.database.write() as connection:
        row = service.reread(caller.gallery, connection)
        settings = row.settings | given
        if "threshold" not in given and not scores_alike(row, replace(row, settings=settings)):
            settings["threshold"] = None
        row = galleries.change(connection, row.key, settings=settings)
        if fields.features:
            row = galleries.change(connection, row.key, fell_back=False)
            row = switching.begin(service, connection, row, fields.features, with_features)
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
    service.events.flush()
    with service.database.write() as connection:
        row = service.reread(caller.gallery, connection)
        count = faces.count(connection, row.key)
        galleries.remove(connection, row.key)
        caller.record(connection, "gallery.deleted", faces=count)
        if row.id == DEFAULT_GALLERY:
            galleries.add(connection, row.id, settings=GallerySettings().model_dump())
        else:  # A later gallery of that id is another gallery.
            keys.leave_gallery(connection, row.id)
            webhooks.leave_gallery(service, connection, row.id)
        rest = galleries.every(connection)
    service.forget_all_but(rest)
    return Erasure(erasure="complete" if service.database.scrub() else "pending", faces=count)


def _given_settings(fields: GalleryFields) -> dict[str, Any]:
    return {name: value for name, value in fields.given().items() if name in GallerySettings.model_fields}


def _check_features(service: Service, features: str | None) -> None:
    if features is None or features == "vectors":
        return
    if features not in (names := service.catalogue.names()):
        raise InvalidInput("invalid_field", f"features: must be one of {', '.join(names)}.")
    try:
        service.catalogue.pipeline(features)
    except Unavailable as error:
        raise InvalidInput(error.code, f"features: {error.detail}") from error
