"""Keeps one gallery's state in step with the database, and fits and swaps its model."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kcnrc.auth.callers import Caller, reload_caller
from kcnrc.calibration.gallery_state import GalleryState, recipe_of
from kcnrc.calibration.model import Model
from kcnrc.calibration.priors import Prior, prior_for
from kcnrc.errors import KcnrcError, Unavailable
from kcnrc.gallery import new_model
from kcnrc.gallery.new_model import Tally
from kcnrc.plumbing import memory
from kcnrc.store import events, faces, galleries
from kcnrc.store.cipher import Damaged
from kcnrc.store.database import Database
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow

log = logging.getLogger(__name__)
SMALL_GALLERY_FACES = 256  # Galleries up to this size are refitted before the next decision.
_UNUSABLE_DRIFT = 0.5
_SLOW_TO_LOAD_FACES = 5000
_FITTING_S, _FACES_A_SECOND = 10, 2000  # After this long, a worker counts as frozen.
_RETRIES = 3


class GalleryChanged(Unavailable):
    """The gallery or door changed under a request in a way that needs the request to start again."""

    def __init__(self) -> None:
        super().__init__("gallery_changed", "The gallery changed during the request; try again.")


def retrying[T](database: Database, caller: Caller, work: Callable[[Caller], T]) -> T:
    """Runs the work, and again with the caller's rows as they are now if it raises `GalleryChanged`."""
    for _ in range(_RETRIES):
        try:
            return work(caller)
        except GalleryChanged:
            with database.read() as connection:
                caller = reload_caller(connection, caller)
    return work(caller)


@dataclass
class _Serving:
    state: GalleryState
    tally: Tally
    stored_version: int  # The model's own version, unless the stored one was damaged.


class LiveGallery:
    """Locks are taken in this order: fitting, the database's turn to write, changing."""

    def __init__(self, store: Store, priors: Mapping[str, Prior], row: GalleryRow) -> None:
        self._store, self._database, self._cipher = store, store.database, store.cipher
        self._priors = priors
        self._row_id, self._id, self._epoch = row.row_id, row.id, row.epoch
        self._serving: _Serving | None = None
        self._changing = threading.Lock()
        self._fitting = threading.Lock()
        self.fit_error: str | None = None
        self.fit_seconds = 0.0

    def current(self, row: GalleryRow) -> GalleryState:
        """A state with every change that the row knows of."""
        serving = self._serving
        if serving and serving.state.revision >= row.revision and not self._needs_loading(serving, row):
            return serving.state
        with self._changing:
            serving = self._serving
            if serving is None or self._needs_loading(serving, row) or not self._caught_up(serving, row):
                serving = self._serving = self._loaded()
            return serving.state

    def ready(self, row: GalleryRow, *, exact_if_small: bool = True) -> GalleryState:
        """As `current`, with a model that is fit to decide on, even if that means fitting one first."""
        state = self.current(row)
        unfitted = _is_unfitted(state)
        small = exact_if_small and state.size.faces <= SMALL_GALLERY_FACES and not self.fit_error
        if unfitted or (small and is_outdated(state, row)):
            try:
                return self.refit(row)
            except Unavailable:
                if unfitted:
                    raise
        return state

    def refit(self, row: GalleryRow) -> GalleryState:
        """Returns once a model that saw all that the row knows of is serving. Requests go on meanwhile."""
        with self._fitting:
            while True:
                latest = self._latest_row()
                self.adopt_stored_model(latest)
                state = self.current(latest)
                fresh = state.model.revision >= row.revision and not has_other_recipe(state, latest)
                if fresh and (state.matcher or not state.size.faces):
                    return state
                self._fit_and_swap(state)
                memory.release()

    def adopt_stored_model(self, row: GalleryRow) -> None:
        """Swaps in a model that another replica fitted, without holding up requests."""
        if (serving := self._serving) and serving.stored_version < row.model_version:
            serving = self._loaded()
            with self._changing:
                if self._serving is None or self._serving.stored_version < serving.stored_version:
                    self._serving = serving

    def _needs_loading(self, serving: _Serving, row: GalleryRow) -> bool:
        """A large gallery serves its old model until the new one has been loaded in the background."""
        return serving.stored_version < row.model_version and serving.state.size.faces < _SLOW_TO_LOAD_FACES

    def _caught_up(self, serving: _Serving, row: GalleryRow) -> bool:
        """Applies the change log. False if the log no longer reaches back that far."""
        state = serving.state
        if state.revision >= row.revision:
            return True
        with self._database.read() as connection:
            self._cipher.check_current(connection)
            changes = faces.changes_since(connection, self._cipher, self._row_id, state.revision)
        if not changes or changes[0].revision != state.revision + 1:
            return False
        self._serving = None  # If applying them fails halfway, the next request loads afresh.
        matcher = state.matcher
        if matcher:
            dictionary = matcher.dictionary
            if added := [(one.vector, one.person, one.face) for one in changes if one.vector is not None]:
                vectors, owners, row_ids = map(np.array, zip(*added, strict=True))
                if vectors.shape[1] != len(matcher.space.centre):
                    return False
                dictionary = dictionary.extended(matcher.space(vectors), owners, row_ids)
            if removed := [change.face for change in changes if not change.added]:
                dictionary = dictionary.without(np.array(removed))
            matcher = replace(matcher, dictionary=dictionary)
        for change in changes:
            serving.tally.count(change.person, 1 if change.added else -1)
        size = serving.tally.size()
        matcher = matcher if size.faces else None
        serving.state = replace(state, revision=changes[-1].revision, matcher=matcher, size=size)
        self._serving = serving
        return True

    def _loaded(self) -> _Serving:
        with self._database.consistent_read() as connection:
            self._cipher.check_current(connection)
            row = self._same_gallery(galleries.get(connection, self._row_id))
            vectors = faces.vectors_of_gallery(connection, self._cipher, self._row_id)
            try:
                stored = galleries.stored_model(connection, self._cipher, self._row_id)
            except Damaged:
                log.error("The stored model of gallery %s is damaged; a new one will be fitted.", row.id)
                stored = None
        model = (Model.from_bytes(stored) if stored else None) or Model(recipe=recipe_of(row))
        tally, prior = Tally(vectors), prior_for(self._priors, row.pipeline, model.recipe)
        state = GalleryState(row.revision, model, model.matcher(vectors), tally.size(), prior)
        return _Serving(state, tally, row.model_version)

    def _fit_and_swap(self, serving: GalleryState) -> None:
        """Gives way if another replica publishes a model first."""
        try:
            fit, size = partial(new_model.fit, priors=self._priors, gallery=self._row_id), serving.size.faces
            if _is_unfitted(serving) or size <= SMALL_GALLERY_FACES:  # The next decision waits for it anyway.
                new = fit(self._store)
            else:
                new = self._store.read_in_worker(fit, _FITTING_S + size / _FACES_A_SECOND)
            if new is None or new.gallery.epoch != self._epoch:
                raise GalleryChanged
            model, seen = new.state.model, new.gallery
            stored = model.to_bytes()
            with ExitStack() as until_swapped:
                with self._database.write() as connection:
                    if self._same_gallery(galleries.get(connection, self._row_id)).model_version != seen.model_version:
                        return
                    galleries.publish_model(connection, self._cipher, seen, stored)
                    events.add_once(connection, "person.duplicate_suspected", seen.id, model.duplicates)
                    # A request that sees the new version now waits for the swap instead of loading it.
                    until_swapped.enter_context(self._changing)
                self._serving = _Serving(new.state, new.tally, model.version)
        except GalleryChanged:
            raise
        except KcnrcError as error:
            self.fit_error = error.detail
            raise
        except Exception as error:
            log.exception("Fitting gallery %s failed; its old model still serves.", self._id)
            self.fit_error = f"Fitting failed with {type(error).__name__}; the old model still serves."
            raise Unavailable("fit_failed", self.fit_error) from error
        self.fit_error, self.fit_seconds = None, new.cpu_seconds

    def _latest_row(self) -> GalleryRow:
        with self._database.read() as connection:
            return self._same_gallery(galleries.get(connection, self._row_id))

    def _same_gallery(self, row: GalleryRow | None) -> GalleryRow:
        if row is None or row.epoch != self._epoch:
            raise GalleryChanged
        return row


def _is_unfitted(state: GalleryState) -> bool:
    return state.size.faces > 0 and (state.matcher is None or state.drift > _UNUSABLE_DRIFT)


def has_other_recipe(state: GalleryState, row: GalleryRow) -> bool:
    return state.model.recipe != recipe_of(row)


def is_outdated(state: GalleryState, row: GalleryRow) -> bool:
    return state.changes_since_fit > 0 or has_other_recipe(state, row)
