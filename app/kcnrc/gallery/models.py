"""The live model of every gallery in this process, and the last step of an erasure."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from kcnrc.auth.callers import Caller
from kcnrc.calibration.gallery_state import GalleryState
from kcnrc.calibration.priors import Prior, prior_for
from kcnrc.errors import KcnrcError
from kcnrc.gallery.live import SMALL_GALLERY_FACES, LiveGallery, retrying
from kcnrc.matching.matcher import Recipe
from kcnrc.store import galleries
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow


class Models:
    def __init__(self, store: Store, priors: Mapping[str, Prior]) -> None:
        self._store, self._priors = store, priors
        self._live: dict[tuple[int, str], LiveGallery] = {}
        self._lock = threading.Lock()
        self._scrubbed_revisions: dict[int, int] = {}  # By gallery.

    def live(self, row: GalleryRow) -> LiveGallery:
        with self._lock:
            if (row.row_id, row.epoch) not in self._live:
                self._live[row.row_id, row.epoch] = LiveGallery(self._store, self._priors, row)
            return self._live[row.row_id, row.epoch]

    def ready(self, caller: Caller) -> tuple[GalleryRow, GalleryState]:
        """The caller's gallery, with a model that is fit to decide on."""
        return retrying(
            self._store.database, caller, lambda now: (now.gallery, self.live(now.gallery).ready(now.gallery))
        )

    def forget_all_but(self, rows: list[GalleryRow]) -> None:
        with self._lock:
            for gone in self._live.keys() - {(row.row_id, row.epoch) for row in rows}:
                del self._live[gone]

    def prior(self, pipeline_version: str, recipe: Recipe) -> Prior | None:
        return prior_for(self._priors, pipeline_version, recipe)

    def is_erasure_pending(self, row: GalleryRow) -> bool:
        """An erasure stops matches at once, but is complete only when the model and the database's log are clean."""
        return row.erased_revision > self._scrubbed_revisions.get(row.row_id, 0)

    def finish_erasure(self, row: GalleryRow, state: GalleryState) -> None:
        """Empties the log, if a model that was fitted since the erasure is serving."""
        refitted = state.model.revision >= row.erased_revision
        if self.is_erasure_pending(row) and refitted and self._store.database.scrub():
            self._scrubbed_revisions[row.row_id] = row.erased_revision

    def finish_erasure_if_quick(self, gallery: GalleryRow) -> Literal["complete", "pending"]:
        # The rows are gone for good by now, so a failure here only leaves the rest to the background.
        with suppress(KcnrcError):
            with self._store.database.read() as connection:
                row = galleries.latest(connection, gallery)
            live = self.live(row)
            if live.current(row).size.faces <= SMALL_GALLERY_FACES:
                self.finish_erasure(row, live.ready(row))
            if self._store.database.scrub() and not self.is_erasure_pending(row):
                return "complete"
        return "pending"
