"""Keeps each door's model in step with its stored samples, which all replicas share."""

import threading
import time
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from kcnrc.calibration.door_model import MOST_REGULARS, DoorModel, regulars_used
from kcnrc.calibration.snapshot import Snapshot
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


@dataclass
class _Remembered:
    erasures: tuple[str, int]  # The gallery's epoch, and its last erasure.
    model: DoorModel = field(default_factory=DoorModel)
    samples: list[SampleRow] = field(default_factory=list)
    measured_from: tuple[int, list[SampleRow]] | None = None  # The model's version, and the samples used.
    revision: int = 0  # The gallery's, when the model's strangers were last forgotten.
    read_at: float = -float("inf")
    lock: threading.Lock = field(default_factory=threading.Lock)


class DoorMemory:
    """A gallery's look-ups count as one more door, given as None."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._doors: dict[Place, _Remembered] = {}

    def model(self, gallery: GalleryRow, door: DoorRow | None, snapshot: Snapshot, *, fresh: bool = False) -> DoorModel:
        """Unless `fresh`, what another replica learned in the last second may be missing."""
        place, known = self._known(gallery, door)
        with known.lock:
            if gallery.revision > known.revision:  # One of the strangers may have been enrolled since.
                known.model.strangers, known.revision = known.model.strangers[:0], gallery.revision
            refitted = known.measured_from is None or known.measured_from[0] != snapshot.model.version
            if fresh or refitted or time.monotonic() > known.read_at + _READ_EVERY_S:
                with self._store.database.read() as connection:
                    known.samples, known.read_at = door_samples.at(connection, place), time.monotonic()
                    used = known.samples[: regulars_used(len(known.samples))]
                    if known.measured_from != (snapshot.model.version, used):
                        found = door_samples.vectors(connection, self._store.cipher, used)
                        known.model = known.model.measured(snapshot, np.array([*found]), np.array([*found.values()]))
                        known.measured_from = snapshot.model.version, used
            return known.model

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
                and (latest.epoch, latest.erased_revision) == known.erasures
                and faces.of_people(connection, [person])
            ):
                if replaced:
                    door_samples.remove(connection, key=replaced.row_id)
                door_samples.add(connection, self._store.cipher, place, person, vector)
        known.read_at = -float("inf")

    def forget_erased(self, rows: list[GalleryRow]) -> None:
        """Drops from memory what may hold an erased person's face, also at doors that nobody comes to."""
        erasures = {row.row_id: (row.epoch, row.erased_revision) for row in rows}
        for place, known in list(self._doors.items()):
            if known.erasures != erasures.get(place.gallery):
                self._doors.pop(place, None)

    def _known(self, gallery: GalleryRow, door: DoorRow | None) -> tuple[Place, _Remembered]:
        place = Place(gallery.row_id, door.row_id if door else None)
        known, erasures = self._doors.get(place), (gallery.epoch, gallery.erased_revision)
        if known is None or known.erasures != erasures:
            known = self._doors[place] = _Remembered(erasures)
        return place, known


def _makes_room(samples: list[SampleRow], person: int) -> tuple[bool, SampleRow | None]:
    """Whether a new sample of that person is wanted, and the one that it replaces."""
    replaced = next((one for one in samples if one.person == person), None)
    if replaced is None and len(samples) < MOST_REGULARS:
        return True, None
    replaced, moment = replaced or samples[0], now()
    return moment - replaced.created_at > _RENEWED_AFTER and moment - samples[-1].created_at > _RENEWAL_EVERY, replaced
