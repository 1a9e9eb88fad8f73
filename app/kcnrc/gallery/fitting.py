"""Decides when a gallery's model is fitted again in the background."""

import time

from kcnrc.calibration.gallery_state import GalleryState
from kcnrc.gallery.live import SMALL_GALLERY_FACES, has_other_recipe, is_outdated
from kcnrc.gallery.models import Models
from kcnrc.store import leases
from kcnrc.store.database import Database
from kcnrc.store.galleries import GalleryRow

_REFIT_DRIFT = 0.15
_QUIET_S = 1.0
_QUIET_FITS = 10  # A gallery that is slow to fit waits longer, so that fitting takes a tenth of a core at most.


class Fitter:
    def __init__(self, database: Database, models: Models) -> None:
        self._database, self._models = database, models
        self._last_change: dict[int, tuple[int, float]] = {}  # Revision and time, by gallery.
        self.faces: dict[int, int] = {}

    def refit_if_due(self, row: GalleryRow) -> None:
        live = self._models.live(row)
        live.adopt_stored_model(row)
        state = live.current(row)
        self.faces[row.row_id] = state.size.faces
        if self._is_due(row, state, live.fit_seconds):
            with leases.held(self._database, f"fit {row.row_id}", 20 + state.size.faces / 2000) as granted:
                if granted:
                    state = live.refit(row)
        self._models.finish_erasure(row, state)

    def _is_due(self, row: GalleryRow, state: GalleryState, fit_seconds: float) -> bool:
        revision, since = self._last_change.get(row.row_id, (-1, 0.0))
        if revision != row.revision:
            since = time.monotonic()
            self._last_change[row.row_id] = row.revision, since
        if not is_outdated(state, row):
            return False
        patience = _QUIET_S + _QUIET_FITS * fit_seconds
        drifted = state.drift >= _REFIT_DRIFT and state.size.faces > SMALL_GALLERY_FACES
        # An erasure does not wait for quiet, which a busy gallery might never have.
        erased = row.erased_revision > state.model.revision and state.model.age_seconds > patience
        return drifted or erased or has_other_recipe(state, row) or time.monotonic() - since > patience
