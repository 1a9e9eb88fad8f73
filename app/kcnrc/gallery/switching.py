"""Changes a gallery's features: its crops are embedded again in the background, then all switch at once."""

import logging
import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from kcnrc.calibration.gallery_state import settings_of
from kcnrc.errors import Conflict
from kcnrc.gallery import screening, trial
from kcnrc.gallery.features import Features
from kcnrc.gallery.models import Models
from kcnrc.gallery.probes import is_recognisable, read_for_door
from kcnrc.plumbing.arrays import Floats
from kcnrc.store import door_samples, events, faces, galleries, leases, strangers, switching
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.vision.catalogue import BUILT_IN, VECTORS, is_network
from kcnrc.vision.decode import Picture

log = logging.getLogger(__name__)
_BATCH = 32
_SLICE_S = 3  # Then the other galleries' background work has its turn.
_FAILED_TRIAL = "tried on this gallery's crops"
_SETTLED = {"next_features": None, "next_pipeline": None, "next_settings": None, "switch_error": None}


@dataclass(frozen=True)
class Switcher:
    store: Store
    features: Features
    models: Models

    def try_first(self, row: GalleryRow, features: str) -> None:
        """Raises if a model card's features fail on the gallery's own crops."""
        if features in BUILT_IN or self.features.catalogue.version(features) in (row.pipeline, row.next_pipeline):
            return
        with self.store.database.read() as connection:
            crops = trial.sample_crops(connection, self.store.cipher, row.row_id)
        trial.try_features(self.features.catalogue.pipeline(features), crops, cropped=settings_of(row).cropped)

    def begin(self, connection: Connection, row: GalleryRow, features: str, settings: dict[str, Any]) -> GalleryRow:
        """`settings` take effect with the features. Naming the features that are serving cancels a change."""
        version = self.features.catalogue.version(features)
        if version != row.next_pipeline:
            switching.discard(connection, row.row_id)
        if version == self.features.version(row):
            return galleries.change(
                connection, row.row_id, features=features, settings=row.settings | settings, **_SETTLED
            )
        # A threshold means nothing for other features' scores.
        implied = {"threshold": None} | ({"cropped": True} if features == "pixels" else {})
        settings = implied | ((row.next_settings or {}) if version == row.next_pipeline else {}) | settings
        if not faces.count(connection, row.row_id):
            return _switched(connection, row, features, None, settings)
        lacks_crops = switching.faces_without_crops(connection, row.row_id) or not settings_of(row).store_crops
        if features == VECTORS or lacks_crops:
            detail = "features: these faces cannot be embedded again without their crops; enrol them in a new gallery."
            raise Conflict("no_crops", detail)
        pending = {"next_features": features, "next_pipeline": version, "next_settings": settings}
        return galleries.change(connection, row.row_id, **pending, switch_error=None)

    def follow_upgrade(self, row: GalleryRow) -> GalleryRow:
        """At start-up: begins a change if this release, or an edited model card, makes other vectors."""
        features = row.next_features or row.features
        if not features or (row.next_pipeline or row.pipeline) in (None, self.features.catalogue.version(features)):
            if row.switch_error and _FAILED_TRIAL in row.switch_error:  # The card has been put right.
                with self.store.database.write() as connection:
                    return galleries.change(connection, row.row_id, switch_error=None)
            return row
        return self._begin_unasked(row, features)

    def continue_switch(self, row: GalleryRow) -> None:
        """Carries a change on, and ends a fallback to `classic` once the weights are there."""
        if row.fell_back and not self.features.default_weights.missing:
            row = self._begin_unasked(row, "sface")
        if row.next_features:
            with leases.held(self.store.database, f"switch {row.row_id}", 20) as granted:
                if granted:
                    self._advance(row)

    def _begin_unasked(self, row: GalleryRow, features: str) -> GalleryRow:
        try:
            self.try_first(row, features)
            with self.store.database.write() as connection:
                latest = galleries.latest(connection, row)
                if any(getattr(latest, name) != getattr(row, name) for name in ("epoch", "next_pipeline", "fell_back")):
                    return latest
                return self.begin(connection, galleries.change(connection, row.row_id, fell_back=False), features, {})
        except Conflict as error:
            log.error("Gallery %s cannot change to %s: %s", row.id, features, error.detail)
            with self.store.database.write() as connection:
                return galleries.change(connection, row.row_id, fell_back=False, switch_error=error.detail)

    def _advance(self, row: GalleryRow) -> None:
        if not row.next_features or self.features.catalogue.version(row.next_features) != row.next_pipeline:
            return  # A replica of another release does not take part.
        deadline, after = time.monotonic() + _SLICE_S, 0
        while time.monotonic() < deadline:
            with self.store.database.read() as connection:
                batch = switching.waiting(connection, row.row_id, _BATCH, after)
                crops = [faces.crop(connection, self.store.cipher, face) for face, _ in batch]
            made = [(*row_ids, self._embedded(row, crop)) for row_ids, crop in zip(batch, crops, strict=True)]
            with self.store.database.write() as connection:
                latest = galleries.latest(connection, row)
                if (latest.next_pipeline, latest.settings) != (row.next_pipeline, row.settings):
                    return
                switching.hold(connection, self.store.cipher, made)
                after = batch[-1][0] if batch else after
                if switching.waiting(connection, row.row_id, 1, after):
                    continue
                lost = switching.swap_in(connection, row.row_id)
                settings = latest.next_settings or {"threshold": None}
                latest = _switched(connection, latest, row.next_features, row.next_pipeline, settings)
                latest = screening.screen(connection, self.store.cipher, latest)
                if not is_network(row.pipeline or "") and is_network(row.next_pipeline or ""):
                    screening.screen_for_strangers(connection, self.store.cipher, latest)
                if lost:
                    error = (
                        f"{lost} faces were not found again in their crops and have `usable` false; enrol other photos."
                    )
                    latest = galleries.change(connection, row.row_id, switch_error=error)
                detail = {"features": latest.features, "unusable_faces": lost}
                events.add(connection, [EventRow("gallery.switched", row.id, detail=detail)])
            log.info("Gallery %s now uses %s. %s", row.id, latest.features, latest.switch_error or "")
            self.models.live(latest).refit(latest)
            return

    def _embedded(self, row: GalleryRow, crop: bytes | None) -> Floats | None:
        if crop is None or row.next_features is None:
            return None
        pipeline = self.features.catalogue.pipeline(row.next_features)
        sighting = pipeline.look(Picture(crop), cropped=settings_of(row).cropped)
        vector = read_for_door(sighting, pipeline).vector
        if pipeline.judge and sighting and vector is not None:  # Screening cannot tell damage from such a vector.
            return vector if is_recognisable(sighting.face, vector, pipeline, for_enrolment=True) else None
        return vector


def _switched(
    connection: Connection, row: GalleryRow, features: str, pipeline: str | None, settings: dict[str, Any]
) -> GalleryRow:
    strangers.remove_all(connection, row.row_id)
    door_samples.remove(connection, gallery=row.row_id)
    galleries.drop_model(connection, row.row_id)
    new = {"features": features, "pipeline": pipeline, "settings": row.settings | settings}
    return galleries.change(connection, row.row_id, epoch=galleries.new_epoch(), **new, **_SETTLED)
