"""Histograms of genuine and strangers' scores, from a gallery's own faces."""

import numpy as np

from kcnrc.calibration.gallery_state import recipe_of
from kcnrc.calibration.holdout import held_out_scores
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.methods.grouping import rows_by_owner, rows_of_some_people
from kcnrc.plumbing.arrays import Floats
from kcnrc.schemas.galleries import ScoreHistograms
from kcnrc.store import faces
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow

_MOST_FACES = 10_000
_EDGES = np.linspace(0, 1, 41)


def histograms(store: Store, gallery: GalleryRow) -> ScoreHistograms:
    with store.database.consistent_read() as connection:
        stored = faces.vectors_of_gallery(connection, store.cipher, gallery.row_id)
    rows = rows_of_some_people(stored.owners, _MOST_FACES, np.random.default_rng(0))
    sample = faces.Vectors(stored.row_ids[rows], stored.owners[rows], stored.rows[rows])
    recipe = recipe_of(gallery).for_size(len(rows))
    found = _genuine_scores(recipe, sample), held_out_scores(recipe, sample.rows, sample.owners)[1][:, 0]
    genuine, strangers = (np.histogram(scores.clip(0, 1), _EDGES)[0].tolist() for scores in found)
    scores = sorted(round(float(score), 5) for score in found[0])
    return ScoreHistograms(edges=_EDGES.round(3).tolist(), genuine=genuine, genuine_scores=scores, strangers=strangers)


def _genuine_scores(recipe: Recipe, sample: faces.Vectors) -> Floats:
    """One face of each person who has several, against a model fitted without it."""
    held = [rows[-1] for rows in rows_by_owner(sample.owners) if len(rows) > 1]
    if not held:
        return np.empty(0)
    rest = np.delete(np.arange(len(sample.row_ids)), held)
    matcher, _ = Matcher.fitted(recipe, sample.rows[rest], sample.owners[rest], sample.row_ids[rest])
    owners, scores = matcher.scores(sample.rows[held])
    return np.asarray(np.where(owners == sample.owners[held, None], scores, 0).max(axis=1))
