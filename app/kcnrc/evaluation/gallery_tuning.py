"""Searches a gallery's engine parameters on the faces that it would enrol."""

from typing import Any

import numpy as np

from kcnrc.arrays import Floats, Ints
from kcnrc.engine.estimators import CNRCKLFDA, KCNRC
from kcnrc.engine.grouping import rows_of_some_people
from kcnrc.engine.matcher import LANDMARKS, Recipe
from kcnrc.engine.space import Space
from kcnrc.engine.tuning import Tuned, make_folds, tune
from kcnrc.evaluation.faceset import FaceSet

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
