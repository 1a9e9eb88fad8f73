"""The paper's search: one parameter at a time, coarse and then fine, cross-validated on the given rows alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from kcnrc.errors import InvalidInput
from kcnrc.methods.grouping import rows_by_owner
from kcnrc.plumbing.arrays import Floats, Ints

_COARSE = {"ridge": (1e-4, 1e-3, 1e-2, 1e-1), "locality": (1e-3, 1e-2, 1e-1, 1.0), "kernel_width": (1.0, 5.0, 15.0)}
_FINE_FACTOR = {"ridge": 3.0, "locality": 3.0, "kernel_width": 1.7}
_FOLDS = 5
_ENOUGH_PROBES = 400
_SOFTNESS = 0.1


@dataclass(frozen=True)
class Tuned:
    view: str
    parameters: dict[str, Any]
    accuracy: float  # Cross-validated; a little optimistic, as it chose the parameters.
    soft_accuracy: float  # What the search maximises: near misses count as partial errors.


@dataclass(frozen=True)
class Fold:
    held: Ints
    views: Mapping[str, Floats]  # Alternative preparations of all rows, each fitted without those held out.


def make_folds(labels: Ints, prepare: Callable[[Ints], Mapping[str, Floats]]) -> list[Fold]:
    """Splits rows into folds, never holding out a person's only face. `prepare` gets each fold's training rows."""
    rng = np.random.default_rng(0)
    fold = np.full(len(labels), -1)
    for rows in rows_by_owner(labels):
        if len(rows) > 1:
            fold[rng.permutation(rows)] = (np.arange(len(rows)) + rng.integers(_FOLDS)) % _FOLDS
    if fold.max() < 0 or len(np.unique(labels)) < 2:
        raise InvalidInput("too_few_faces", "Tuning needs two people or more, and someone with two faces or more.")
    numbers, sizes = np.unique(fold[fold >= 0], return_counts=True)
    enough = numbers[: 1 + np.searchsorted(np.cumsum(sizes), _ENOUGH_PROBES)]
    return [Fold(np.flatnonzero(fold == number), prepare(np.flatnonzero(fold != number))) for number in enough]


def tune(estimator: Any, folds: list[Fold], labels: Ints) -> Tuned:
    names = [name for name in _COARSE if name in estimator.get_params()]
    tried: dict[tuple[Any, ...], Tuned] = {}

    def best_after(view: str, parameters: dict[str, Any]) -> Tuned:
        values = {name: float(f"{parameters[name]:.2g}") for name in names}
        if (key := (view, *values.values())) not in tried:
            tried[key] = _cross_validate(clone(estimator).set_params(**values), view, folds, labels, values)
        return max(tried.values(), key=lambda one: one.soft_accuracy)

    for view in folds[0].views:
        best = best_after(view, estimator.get_params())
    for fine in (False, True):
        for name in names:
            start, factor = best, _FINE_FACTOR[name]
            near = (start.parameters[name] / factor, start.parameters[name] * factor)
            for value in near if fine else _COARSE[name]:
                best = best_after(start.view, start.parameters | {name: value})
    return best


def _cross_validate(estimator: Any, view: str, folds: list[Fold], labels: Ints, values: dict[str, float]) -> Tuned:
    margins: dict[str, list[Floats]] = {"plain": [], "scaled": []}
    for fold in folds:
        rows, held = fold.views[view], fold.held
        estimator.fit(np.delete(rows, held, axis=0), np.delete(labels, held))
        truth = np.searchsorted(estimator.classes_, labels[held])
        for kind, residuals in estimator.both_residuals(rows[held]).items():
            margins[kind].append(_margins(residuals, truth))
    # Counting errors alone ties too often on a few hundred faces, so near misses count in part.
    outcomes = (
        Tuned(view, values | {"residual": kind}, float(np.mean(margin > 0)), float(expit(margin / _SOFTNESS).mean()))
        for kind, margin in ((kind, np.concatenate(parts)) for kind, parts in margins.items())
    )
    return max(outcomes, key=lambda one: one.soft_accuracy)


def _margins(residuals: Floats, truth: Ints) -> Floats:
    """Measures the right person's lead over the best other, as a share of the winner's lead over the field."""
    closeness = 1 / (residuals + 1e-9)
    right = closeness[np.arange(len(truth)), truth]
    ordered = np.sort(closeness, axis=1)
    best_other = np.where(right >= ordered[:, -1], ordered[:, -2], ordered[:, -1])
    return np.asarray((right - best_other) / (ordered[:, -1] - np.median(ordered, axis=1) + 1e-12))
