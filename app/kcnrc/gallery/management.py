"""Creating, changing and deleting galleries."""

from dataclasses import dataclass, replace
from typing import Any

from kcnrc.auth import keys
from kcnrc.auth.callers import Caller, may_use, require_gallery
from kcnrc.calibration.gallery_state import scores_alike
from kcnrc.errors import Conflict
from kcnrc.gallery.features import Features
from kcnrc.gallery.models import Models
from kcnrc.gallery.switching import Switcher
from kcnrc.schemas.common import differences
from kcnrc.schemas.galleries import Gallery, GalleryFields, GallerySettings, NewGallery
from kcnrc.schemas.people import Erasure
from kcnrc.store import faces, galleries, webhooks
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.tables import DEFAULT_GALLERY


@dataclass(frozen=True)
class GalleryManager:
    store: Store
    features: Features
    models: Models
    switcher: Switcher

    def describe(self, row: GalleryRow) -> Gallery:
        return Gallery(
            id=row.id,
            features=self.features.name(row),
            next_features=row.next_features,
            switch_error=row.switch_error,
            created_at=row.created_at,
            **row.settings,
        )

    def visible_to(self, key: KeyRow) -> list[Gallery]:
        with self.store.database.read() as connection:
            rows = galleries.every(connection)
        return [self.describe(row) for row in rows if may_use(key, row.id)]

    def create(self, key: KeyRow, fields: NewGallery) -> Gallery:
        require_gallery(key, fields.id)
        self.features.check(fields.features)
        with self.store.database.write() as connection:
            if galleries.find(connection, fields.id):
                raise Conflict("gallery_exists", "id: a gallery has that id already.")
            settings = GallerySettings(cropped=fields.features == "pixels").model_dump() | _given_settings(fields)
            row = galleries.add(connection, fields.id, features=fields.features, settings=settings)
            Caller(key, row).record(connection, "gallery.created", **fields.given())
        return self.describe(row)

    def update(self, caller: Caller, fields: GalleryFields) -> Gallery:
        self.features.check(fields.features)
        if fields.features:
            self.switcher.try_first(caller.gallery, fields.features)
        given = _given_settings(fields)
        # These belong to the features that they are sent with, and so wait for them.
        with_features: dict[str, Any] = {
            name: given.pop(name) for name in ("threshold", "cropped") if fields.features and name in given
        }
        with self.store.database.write() as connection:
            row = before = galleries.latest(connection, caller.gallery)
            settings = row.settings | given
            if "threshold" not in given and not scores_alike(row, replace(row, settings=settings)):
                settings["threshold"] = None
            row = galleries.change(connection, row.row_id, settings=settings)
            if fields.features:
                row = galleries.change(connection, row.row_id, fell_back=False)
                row = self.switcher.begin(connection, row, fields.features, with_features)
            if not settings["store_crops"]:
                if row.next_features:
                    raise Conflict(
                        "switch_in_progress", "store_crops: the crops are needed until the features have changed."
                    )
                faces.remove_crops(connection, row.row_id)
            if given.get("learn") is False and (learned := faces.learned_in(connection, row.row_id)):
                faces.remove(connection, row.row_id, learned)
                caller.record(connection, "face.erased", faces=[face.id for face in learned])
            changes = differences(dict(self.describe(before)), dict(self.describe(row)))
            caller.record(connection, "gallery.updated", changes=changes, **fields.given())
        self.store.database.scrub()
        return self.describe(row)

    def delete(self, caller: Caller) -> Erasure:
        """The default gallery is emptied and reset instead, so that it is always there."""
        with self.store.database.write() as connection:
            row = galleries.latest(connection, caller.gallery)
            count = faces.count(connection, row.row_id)
            galleries.remove(connection, row.row_id)
            caller.record(connection, "gallery.deleted", faces=count)
            if row.id == DEFAULT_GALLERY:
                galleries.add(connection, row.id, settings=GallerySettings().model_dump())
            else:  # A later gallery of that id is another gallery.
                keys.leave_gallery(connection, row.id)
                webhooks.leave_gallery(connection, self.store.cipher, row.id)
            rest = galleries.every(connection)
        self.models.forget_all_but(rest)
        return Erasure(erasure="complete" if self.store.database.scrub() else "pending", faces=count)


def _given_settings(fields: GalleryFields) -> dict[str, Any]:
    return {name: value for name, value in fields.given().items() if name in GallerySettings.model_fields}
