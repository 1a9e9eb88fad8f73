"""Keeps each door's model in step with its stored samples, which all replicas share."""

import threading
import time
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from kcnrc.calibration.door_model import MOST_REFERENCES, DoorModel, references_used
from kcnrc.calibration.gallery_state import GalleryState
from kcnrc.gallery.live import SMALL_GALLERY_FACES
from kcnrc.matching.matcher import Recipe
from kcnrc.plumbing.arrays import Floats
from kcnrc.store import door_samples, faces, galleries
from kcnrc.store.door_samples import Place, SampleRow
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.tables import now

_READ_EVERY_S = 1.0
_RENEWED_AFTER = timedelta(days=7)  # So that a door follows a moved camera and the seasons.
_RENEWAL_EVERY = timedelta(minutes=1)


class _Fit(NamedTuple):
    """What a door was measured against."""

    recipe: Recipe
    version: int
    erased_revision: int


@dataclass
class _Remembered:
    epoch: str
    model: DoorModel = field(default_factory=DoorModel)
    samples: list[SampleRow] = field(default_factory=list)
    fit: _Fit | None = None
    used: list[SampleRow] = field(default_factory=list)
    revision: int = 0  # The gallery's, when the model's strangers were last forgotten.
    read_at: float = -float("inf")
    measuring: threading.Lock = field(default_factory=threading.Lock)

    def forget_strangers_before(self, gallery: GalleryRow) -> None:
        """One of them may have been enrolled since."""
        if gallery.revision > self.revision:
            self.model.strangers, self.revision = self.model.strangers[:0], gallery.revision


class DoorMemory:
    """A gallery's look-ups count as one more door, given as None."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._doors: dict[Place, _Remembered] = {}

    def model(
        self, gallery: GalleryRow, door: DoorRow | None, state: GalleryState, *, fresh: bool = False
    ) -> DoorModel:
        """Unless `fresh`, what another replica learned in the last second may be missing."""
        (place, known), fit = self._known(gallery, door), _fit_of(gallery, state)
        known.forget_strangers_before(gallery)
        if known.fit == fit:
            is_due = time.monotonic() > known.read_at + _READ_EVERY_S and not known.measuring.locked()
        else:  # A refit moves a large gallery's scores too little to make an attempt wait for `measure_again`.
            is_alike = known.fit and known.fit.recipe == fit.recipe and not fit.recipe.pca_dimensions
            is_due = not (is_alike and state.size.faces > SMALL_GALLERY_FACES)
        if fresh or is_due:
            self._measure(place, known, fit, state)
        return known.model

    def measure_again(self, gallery: GalleryRow, state: GalleryState) -> None:
        """Measures its doors again after a refit or an erasure, also those that nobody comes to."""
        for place, known in list(self._doors.items()):
            if (place.gallery, known.epoch) == (gallery.row_id, gallery.epoch):
                known.forget_strangers_before(gallery)
                if known.fit != (fit := _fit_of(gallery, state)):
                    self._measure(place, known, fit, state)

    def forget_all_but(self, rows: list[GalleryRow]) -> None:
        epochs = {row.row_id: row.epoch for row in rows}
        for place, known in list(self._doors.items()):
            if known.epoch != epochs.get(place.gallery):
                self._doors.pop(place, None)

    def remember(self, gallery: GalleryRow, door: DoorRow | None, person: int, vector: Floats) -> None:
        """Keeps one face a person, so that nobody counts for more by coming more often."""
        place, known = self._known(gallery, door)
        if not _makes_room(known.samples, person)[0]:
            return
        with self._store.database.write() as connection:
            wanted, replaced = _makes_room(door_samples.at(connection, place), person)
            latest = galleries.latest(connection, gallery)
            if (
                wanted
                and (latest.epoch, latest.erased_revision) == (gallery.epoch, gallery.erased_revision)
                and faces.of_people(connection, [person])
            ):
                if replaced:
                    door_samples.remove(connection, key=replaced.row_id)
                door_samples.add(connection, self._store.cipher, place, person, vector)
        known.read_at = -float("inf")

    def _measure(self, place: Place, known: _Remembered, fit: _Fit, state: GalleryState) -> None:
        with known.measuring, self._store.database.read() as connection:
            known.samples, known.read_at = door_samples.at(connection, place), time.monotonic()
            used = known.samples[: references_used(len(known.samples))]
            if (known.fit, known.used) != (fit, used):
                found = door_samples.vectors(connection, self._store.cipher, used)
                model = known.model.measured(state, np.array([*found]), np.array([*found.values()]))
                known.model, known.fit, known.used = replace(model, strangers=known.model.strangers), fit, used

    def _known(self, gallery: GalleryRow, door: DoorRow | None) -> tuple[Place, _Remembered]:
        place = Place(gallery.row_id, door.row_id if door else None)
        known = self._doors.get(place)
        if known is None or known.epoch != gallery.epoch:
            known = self._doors[place] = _Remembered(gallery.epoch)
        return place, known


def _fit_of(gallery: GalleryRow, state: GalleryState) -> _Fit:
    return _Fit(state.model.recipe, state.model.version, gallery.erased_revision)


def _makes_room(samples: list[SampleRow], person: int) -> tuple[bool, SampleRow | None]:
    """Whether a new sample of that person is wanted, and the one that it replaces."""
    replaced = next((one for one in samples if one.person == person), None)
    if replaced is None and len(samples) < MOST_REFERENCES:
        return True, None
    replaced, moment = replaced or samples[0], now()
    return moment - replaced.created_at > _RENEWED_AFTER and moment - samples[-1].created_at > _RENEWAL_EVERY, replaced
