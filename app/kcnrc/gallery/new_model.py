"""Reads a gallery's faces, and fits its next model to them."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from kcnrc.calibration.gallery_state import GalleryState, recipe_of
from kcnrc.calibration.model import Model
from kcnrc.calibration.policy import GallerySize
from kcnrc.calibration.priors import Prior, prior_for
from kcnrc.store import faces, galleries, strangers
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow

_MOST_STRANGER_SAMPLES = 5000


class Tally:
    """Counts faces by person, so that a size costs the same in a gallery of any size."""

    def __init__(self, vectors: faces.Vectors) -> None:
        self._counts = Counter(vectors.owners.tolist())
        self._faces = len(vectors.owners)
        self._squares = sum(count**2 for count in self._counts.values())

    def count(self, person: int, step: int) -> None:
        before = self._counts.pop(person, 0)
        after = max(before + step, 0)
        if after:
            self._counts[person] = after
        self._faces += after - before
        self._squares += after**2 - before**2

    def size(self) -> GallerySize:
        return GallerySize(len(self._counts), self._faces, self._squares / max(self._faces, 1))


@dataclass(frozen=True)
class NewModel:
    gallery: GalleryRow  # As the fit saw it.
    state: GalleryState
    tally: Tally
    cpu_seconds: float


def fit(store: Store, priors: Mapping[str, Prior], gallery: int) -> NewModel | None:
    """None if the gallery is gone."""
    started = time.thread_time()
    with store.database.consistent_read() as connection:
        if (row := galleries.get(connection, gallery)) is None:
            return None
        vectors = faces.vectors_of_gallery(connection, store.cipher, row.row_id)
        samples = strangers.newest(connection, store.cipher, row.row_id, vectors.rows.shape[1], _MOST_STRANGER_SAMPLES)
    recipe, tally = recipe_of(row), Tally(vectors)
    prior, size = prior_for(priors, row.pipeline, recipe), tally.size()
    model, matcher = Model.fit(
        vectors, size, recipe, prior, samples, version=row.model_version + 1, revision=row.revision
    )
    return NewModel(row, GalleryState(row.revision, model, matcher, size, prior), tally, time.thread_time() - started)
