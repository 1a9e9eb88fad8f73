"""Keeps one gallery's snapshot in step with the database, and fits and swaps its model."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from kcnrc.auth.callers import Caller
from kcnrc.calibration.model import Model
from kcnrc.calibration.priors import Prior, prior_for
from kcnrc.calibration.snapshot import Snapshot, recipe_of
from kcnrc.errors import KcnrcError, Unavailable
from kcnrc.gallery import new_model
from kcnrc.gallery.fit_process import FitProcess
from kcnrc.gallery.new_model import Tally
from kcnrc.plumbing import memory
from kcnrc.plumbing.cpu import activity
from kcnrc.store import faces, galleries
from kcnrc.store.cipher import Damaged
from kcnrc.store.database import Database
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow

log = logging.getLogger(__name__)
SMALL_GALLERY_FACES = 256  # Fitted in a blink, so no decision need use an old model.
_UNUSABLE_DRIFT = 0.5
_SLOW_TO_LOAD_FACES = 5000
_RETRIES = 3
T = TypeVar("T")


class GalleryChanged(Unavailable):
    """The gallery changed under a request in a way that needs the request to start again."""

    def __init__(self) -> None:
        super().__init__("gallery_changed", "The gallery changed during the request; try again.")


def retrying(database: Database, caller: Caller, work: Callable[[Caller], T]) -> T:
    """Runs the work, and again with the gallery's new state if it raises `GalleryChanged`."""
    for _ in range(_RETRIES):
        try:
            return work(caller)
        except GalleryChanged:
            with database.read() as connection:
                caller = replace(caller, gallery=galleries.latest(connection, caller.gallery))
    return work(caller)


@dataclass
class _State:
    snapshot: Snapshot
    tally: Tally
    stored_version: int  # The model's own version, unless the stored one was damaged.


class LiveGallery:
    """Locks are taken in this order: fitting, the database's turn to write, changing."""

    def __init__(self, store: Store, priors: Mapping[str, Prior], fit_process: FitProcess, row: GalleryRow) -> None:
        self._store, self._database, self._cipher = store, store.database, store.cipher
        self._priors, self._fit_process = priors, fit_process
        self._key, self._id, self._epoch = row.row_id, row.id, row.epoch
        self._state: _State | None = None
        self._changing = threading.Lock()
        self._fitting = threading.Lock()
        self.fit_error: str | None = None
        self.fit_seconds = 0.0

    def current(self, row: GalleryRow) -> Snapshot:
        """A snapshot with every change that the row knows of."""
        state = self._state
        if state and state.snapshot.revision >= row.revision and not self._needs_loading(state, row):
            return state.snapshot
        with self._changing:
            state = self._state
            if state is None or self._needs_loading(state, row) or not self._caught_up(state, row):
                state = self._state = self._loaded()
            return state.snapshot

    def ready(self, row: GalleryRow, *, exact_if_small: bool = True) -> Snapshot:
        """As `current`, with a model that is fit to decide on, even if that means fitting one first."""
        snapshot = self.current(row)
        unfitted = _is_unfitted(snapshot)
        small = exact_if_small and snapshot.size.faces <= SMALL_GALLERY_FACES and not self.fit_error
        if unfitted or (small and is_outdated(snapshot, row)):
            try:
                return self.refit(row)
            except Unavailable:
                if unfitted:
                    raise
        return snapshot

    def refit(self, row: GalleryRow) -> Snapshot:
        """Returns once a model that saw all that the row knows of is serving. Requests go on meanwhile."""
        with self._fitting:
            while True:
                latest = self._latest_row()
                self.adopt_stored_model(latest)
                snapshot = self.current(latest)
                fresh = snapshot.model.revision >= row.revision and not has_other_recipe(snapshot, latest)
                if fresh and (snapshot.matcher or not snapshot.size.faces):
                    return snapshot
                self._fit_and_swap(snapshot)
                memory.release()

    def adopt_stored_model(self, row: GalleryRow) -> None:
        """Swaps in a model that another replica fitted, without holding up requests."""
        if (serving := self._state) and serving.stored_version < row.model_version:
            state = self._loaded()
            with self._changing:
                if self._state is None or self._state.stored_version < state.stored_version:
                    self._state = state

    def _needs_loading(self, state: _State, row: GalleryRow) -> bool:
        """A large gallery serves its old model until the new one has been loaded in the background."""
        return state.stored_version < row.model_version and state.snapshot.size.faces < _SLOW_TO_LOAD_FACES

    def _caught_up(self, state: _State, row: GalleryRow) -> bool:
        """Applies the change log. False if the log no longer reaches back that far."""
        snapshot = state.snapshot
        if snapshot.revision >= row.revision:
            return True
        with self._database.read() as connection:
            self._cipher.check_current(connection)
            changes = faces.changes_since(connection, self._cipher, self._key, snapshot.revision)
        if not changes or changes[0].revision != snapshot.revision + 1:
            return False
        self._state = None  # If applying them fails halfway, the next request loads afresh.
        matcher = snapshot.matcher
        if matcher:
            dictionary = matcher.dictionary
            if added := [(one.vector, one.person, one.face) for one in changes if one.vector is not None]:
                vectors, owners, keys = map(np.array, zip(*added, strict=True))
                if vectors.shape[1] != len(matcher.space.centre):
                    return False
                dictionary = dictionary.extended(matcher.space(vectors), owners, keys)
            if removed := [change.face for change in changes if not change.added]:
                dictionary = dictionary.without(np.array(removed))
            matcher = replace(matcher, dictionary=dictionary)
        for change in changes:
            state.tally.count(change.person, 1 if change.added else -1)
        size = state.tally.size()
        matcher = matcher if size.faces else None
        state.snapshot = replace(snapshot, revision=changes[-1].revision, matcher=matcher, size=size)
        self._state = state
        return True

    def _loaded(self) -> _State:
        with self._database.snapshot() as connection:
            self._cipher.check_current(connection)
            row = self._same_gallery(galleries.get(connection, self._key))
            vectors = faces.vectors_of_gallery(connection, self._cipher, self._key)
            try:
                stored = galleries.stored_model(connection, self._cipher, self._key)
            except Damaged:
                log.error("The stored model of gallery %s is damaged; a new one will be fitted.", row.id)
                stored = None
        model = (Model.from_bytes(stored) if stored else None) or Model(recipe=recipe_of(row))
        tally, prior = Tally(vectors), prior_for(self._priors, row.pipeline, model.recipe)
        snapshot = Snapshot(row.revision, model, model.matcher(vectors), tally.size(), prior)
        return _State(snapshot, tally, row.model_version)

    def _fit_and_swap(self, serving: Snapshot) -> None:
        """Gives way if another replica publishes a model first."""
        try:
            is_awaited = _is_unfitted(serving) or serving.size.faces <= SMALL_GALLERY_FACES  # By the next decision.
            if not (new := None if is_awaited else self._fit_process.fit(self._key, serving.size.faces)):
                with activity.in_background():
                    new = new_model.fit(self._store, self._priors, self._key)
            if new is None or new.gallery.epoch != self._epoch:
                raise GalleryChanged
            model, seen = new.snapshot.model, new.gallery
            stored = model.to_bytes()
            with ExitStack() as until_swapped:
                with self._database.write() as connection:
                    if self._same_gallery(galleries.get(connection, self._key)).model_version != seen.model_version:
                        return
                    galleries.publish_model(connection, self._cipher, seen, stored)
                    # A request that sees the new version now waits for the swap instead of loading it.
                    until_swapped.enter_context(self._changing)
                self._state = _State(new.snapshot, new.tally, model.version)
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
            return self._same_gallery(galleries.get(connection, self._key))

    def _same_gallery(self, row: GalleryRow | None) -> GalleryRow:
        if row is None or row.epoch != self._epoch:
            raise GalleryChanged
        return row


def _is_unfitted(snapshot: Snapshot) -> bool:
    return snapshot.size.faces > 0 and (snapshot.matcher is None or snapshot.drift > _UNUSABLE_DRIFT)


def has_other_recipe(snapshot: Snapshot, row: GalleryRow) -> bool:
    return snapshot.model.recipe != recipe_of(row)


def is_outdated(snapshot: Snapshot, row: GalleryRow) -> bool:
    return snapshot.changes_since_fit > 0 or has_other_recipe(snapshot, row)
