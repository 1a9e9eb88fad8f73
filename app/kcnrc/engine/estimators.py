"""The paper's classifiers as scikit-learn estimators."""

from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from kcnrc.arrays import Floats
from kcnrc.engine.kernels import Kernel, unit_rows
from kcnrc.engine.neighbourhood import batches, largest, represent
from kcnrc.engine.solver import Method


class KCNRC(ClassifierMixin, BaseEstimator):
    """Kernel collaborative neighbour representation (the paper's algorithm 2)."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel_width": [Interval(Real, 0, None, closed="neither")],
        "ridge": [Interval(Real, 0, None, closed="left")],
        "locality": [Interval(Real, 0, None, closed="left")],
        "residual": [StrOptions({"plain", "scaled"})],
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
    }

    def __init__(
        self,
        *,
        kernel_width: float = 5.0,
        ridge: float = 0.001,
        locality: float = 0.03,
        residual: Literal["plain", "scaled"] = "plain",
        n_neighbors: int | None = None,
    ) -> None:
        self.kernel_width = kernel_width
        self.ridge = ridge
        self.locality = locality
        self.residual = residual
        self.n_neighbors = n_neighbors

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._validate_params()
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, self.owners_ = np.unique(labels, return_inverse=True)
        self.atoms_ = unit_rows(rows)
        self.method_ = Method(Kernel(width=self.kernel_width), self.ridge, self.locality)
        return self

    def coefficients(self, X: ArrayLike) -> Floats:
        return self._solve(X)[0]

    def residuals(self, X: ArrayLike) -> Floats:
        return self._solve(X)[1]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.residuals(X).argmin(axis=1)
        return np.asarray(self.classes_[best])

    def _solve(self, X: ArrayLike) -> tuple[Floats, Floats]:
        check_is_fitted(self)
        probes = unit_rows(validate_data(self, X, dtype=np.float64, reset=False))
        count = self.n_neighbors or len(self.atoms_)
        coefficients = np.zeros((len(probes), len(self.atoms_)))
        gain, length = np.zeros((2, len(probes), len(self.classes_)))
        for batch in batches(len(probes), count * (count + probes.shape[1])):
            rows = largest(probes[batch] @ self.atoms_.T, count)
            owners = self.owners_[rows]
            found = represent(self.method_, probes[batch], self.atoms_[rows], owners)
            np.put_along_axis(coefficients[batch], rows, found.coefficients, axis=1)
            np.put_along_axis(gain[batch], owners, found.explained, axis=1)
            np.put_along_axis(length[batch], owners, found.coefficient_length, axis=1)
        residuals = np.sqrt(np.maximum(1 - gain, 0))
        return coefficients, residuals / np.maximum(length, 1e-12) if self.residual == "scaled" else residuals
