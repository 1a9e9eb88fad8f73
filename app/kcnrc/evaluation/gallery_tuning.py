"""Searches a gallery's engine parameters on the faces that it would enrol."""

from typing import Any

import numpy as np

from kcnrc.evaluation.faceset import FaceSet
from kcnrc.evaluation.tuning import Tuned, make_folds, tune
from kcnrc.matching.matcher import LANDMARKS, Recipe
from kcnrc.matching.space import Space
from kcnrc.methods.estimators import CNRCKLFDA, KCNRC
from kcnrc.methods.grouping import rows_of_some_people
from kcnrc.plumbing.arrays import Floats, Ints

_MOST_FACES = 5000


def tune_recipe(faces: FaceSet, recipe: Recipe) -> Tuned:
    faces = faces.only(faces.enrollable)
    rows = rows_of_some_people(faces.people, _MOST_FACES, np.random.default_rng(0))
    vectors, people, recipe = faces.vectors[rows], faces.people[rows], recipe.for_size(len(rows))

    def prepare(train: Ints) -> dict[str, Floats]:
        return {"atoms": Space.fitted(vectors[train], len(np.unique(people)), recipe.pca_dimensions)(vectors)}

    start: dict[str, Any] = {
        name: getattr(recipe, name) for name in ("kernel_width", "ridge", "locality", "n_neighbors")
    }
    estimator = KCNRC(**start) if recipe.method == "kcnrc" else CNRCKLFDA(**start, n_landmarks=LANDMARKS)
    return tune(estimator, make_folds(people, prepare), people)
