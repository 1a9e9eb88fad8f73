"""The paper's experiments. Every split tunes every method afresh, on its own training images alone."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from kcnrc.evaluation.paper_sets import Protocol
from kcnrc.evaluation.tuning import Fold, Tuned, make_folds, tune
from kcnrc.methods.estimators import CNRC, CNRCKLFDA, CRC, KCNRC, KCRC, KSRC
from kcnrc.methods.grouping import rows_by_owner
from kcnrc.methods.kernels import unit_rows
from kcnrc.methods.pca import principal_axes
from kcnrc.plumbing.arrays import Floats, Ints, Pixels
from kcnrc.vision.descriptor import gradient_descriptor

METHODS: dict[str, Any] = {
    "CRC": CRC(),
    "CNRC": CNRC(),
    "KCRC": KCRC(),
    "KSRC": KSRC(tol=3e-3),
    "CNRC_KLFDA": CNRCKLFDA(),
    "KCNRC": KCNRC(),
}
_CHEAP_TO_TUNE_FACES = 300


@dataclass(frozen=True)
class Trial:
    split: int
    features: str
    dimensions: int
    method: str
    rate: float  # Percent of test images whose first candidate is right.
    tuned: Tuned


@dataclass(frozen=True)
class Experiment:
    protocol: Protocol
    pixels: Floats
    descriptors: Floats
    people: Ints
    methods: Sequence[str]

    @classmethod
    def of(cls, protocol: Protocol, images: Pixels, people: Ints, methods: Sequence[str]) -> Experiment:
        descriptors = unit_rows(np.array([gradient_descriptor(image) for image in images]))
        return cls(protocol, images.reshape(len(images), -1).astype(np.float32), descriptors, people, methods)

    def split(self, number: int) -> tuple[Ints, Ints]:
        rng = np.random.default_rng(number)
        chosen = [rng.permutation(rows)[: self.protocol.training_faces] for rows in rows_by_owner(self.people)]
        train = np.concatenate(chosen)
        return train, np.setdiff1d(np.arange(len(self.people)), train)

    def run_split(self, number: int) -> list[Trial]:
        warnings.simplefilter("ignore", ConvergenceWarning)  # The search passes through hopeless settings.
        train, test = self.split(number)
        labels = self.people[train]

        def trial(method: str, features: str, tuned: Tuned, rows: Floats) -> Trial:
            fitted = clone(METHODS[method]).set_params(**tuned.parameters).fit(rows[train], labels)
            rate = 100 * fitted.score(rows[test], self.people[test])
            return Trial(number, features, rows.shape[1], method, rate, tuned)

        views = pca_views(self.pixels, train, self.protocol.dimensions[-1])
        # A small set has fewer axes, and one fewer when centred. All methods must be compared at the same number.
        axes = min(view.shape[1] for view in views.values())
        sizes = sorted({min(size, axes) for size in self.protocol.dimensions})
        folds = make_folds(labels, lambda rows: pca_views(self.pixels[train], rows, sizes[-1]))
        trials = []
        for method in self.methods:
            for size in reversed(sizes):
                # The paper keeps its table's parameters at every dimension; a small set can afford better.
                if size == sizes[-1] or len(train) <= _CHEAP_TO_TUNE_FACES:
                    fewer = [Fold(one.held, {name: v[:, :size] for name, v in one.views.items()}) for one in folds]
                    tuned = tune(METHODS[method], fewer, labels)
                trials.append(trial(method, "pca", tuned, views[tuned.view][:, :size]))
        folds = make_folds(labels, lambda rows: {"unit, centred": _centred(self.descriptors[train], rows)})
        trials.append(
            trial("KCNRC", "classic", tune(METHODS["KCNRC"], folds, labels), _centred(self.descriptors, train))
        )
        return trials


def pca_views(pixels: Floats, train: Ints, dimensions: int) -> dict[str, Floats]:
    """Projects the pixels by three usual variants of PCA. The paper names none, so the search chooses."""
    unit = unit_rows(pixels)
    views = {"centred": _centred(pixels, train), "unit, centred": _centred(unit, train), "unit": unit}
    return {name: rows @ principal_axes(rows[train], dimensions) for name, rows in views.items()}


def _centred(rows: Floats, train: Ints) -> Floats:
    return np.asarray(rows - rows[train].mean(axis=0))
