"""The paper's methods as scikit-learn estimators. Each scales its input rows to unit length.

An atom is a training row. The estimators share these parameters:

kernel : "gaussian" (or "rbf"), "linear", "polynomial" or a callable (A, B) -> matrix
kernel_width : t in exp(-|a - b|² / t)
degree : of the polynomial kernel (1 + a·b) ** degree
ridge : λ, the penalty on all coefficients
locality : σ, the penalty on far atoms
residual : "plain", or "scaled" to divide a person's residual by the length of their coefficients
n_neighbors : solve over that many nearest atoms; None is the paper's exact method
max_atoms_per_class, prune_tolerance : drop atoms that a class's others span, down to a cap or a squared distance
"""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from kcnrc.methods.exact import People
from kcnrc.methods.fisher import Projection, choose_landmarks, fit_projection
from kcnrc.methods.kernels import LINEAR, Kernel, KernelKind, unit_rows
from kcnrc.methods.lasso import LassoSolver
from kcnrc.methods.neighbourhood import batches, largest, represent
from kcnrc.methods.pruning import pruned
from kcnrc.methods.solver import Method, Representation
from kcnrc.methods.whole import WholeDictionary
from kcnrc.plumbing.arrays import Floats, Ints

KernelName = KernelKind | Literal["rbf"]
Residual = Literal["plain", "scaled"]
_POSITIVE = ("kernel_width", "regularization", "tol")
_NOT_NEGATIVE = ("ridge", "locality", "prune_tolerance")
_COUNTS = ("degree", "n_landmarks")
_OPTIONAL_COUNTS = ("n_neighbors", "n_components", "max_atoms_per_class")
_CHOICES = {
    "kernel": ("gaussian", "rbf", "linear", "polynomial"),
    "residual": ("plain", "scaled"),
    "affinity": ("local", "constant"),
}


@dataclass(kw_only=True, eq=False, repr=False)
class _WithKernel:
    kernel: KernelName = "gaussian"
    kernel_width: float = 5.0
    degree: int = 2


class _Estimator(BaseEstimator):
    def _training_set(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, NDArray[Any], Ints]:
        for name, value in self.get_params(deep=False).items():
            _check_parameter(name, value)
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        return unit_rows(rows), *np.unique(labels, return_inverse=True)

    def _probes(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return unit_rows(validate_data(self, X, dtype=np.float64, reset=False))

    def _kernel(self) -> Kernel:
        return Kernel("gaussian" if self.kernel == "rbf" else self.kernel, self.kernel_width, self.degree)

    def _projection(self, atoms: Floats, owners: Ints, *, local: bool = True) -> Projection:
        landmarks = atoms[choose_landmarks(len(atoms), self.n_landmarks)]
        options = {"components": self.n_components, "regularisation": self.regularization}
        return fit_projection(self._kernel(), atoms, owners, landmarks, local=local, **options)


def _check_parameter(name: str, value: Any) -> None:
    if name in _POSITIVE or name in _NOT_NEGATIVE:
        check_scalar(value, name, Real, min_val=0, include_boundaries="neither" if name in _POSITIVE else "left")
        if not np.isfinite(value):
            raise ValueError(f"{name} must be finite.")
    elif name in _COUNTS or (name in _OPTIONAL_COUNTS and value is not None):
        check_scalar(value, name, Integral, min_val=1)
    elif name in _CHOICES and value not in _CHOICES[name] and not (name == "kernel" and callable(value)):
        raise ValueError(f"{name} must be one of {_CHOICES[name]}, not {value!r}.")


@dataclass(kw_only=True, eq=False, repr=False)
class _Classifier(ClassifierMixin, _Estimator):
    """Classifies by the smallest residual. After `fit`, `support_` indexes the training rows that pruning kept."""

    residual: Residual = "plain"
    max_atoms_per_class: int | None = None
    prune_tolerance: float = 0.0

    def _method(self, atoms: Floats, owners: Ints) -> Method:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        atoms, self.classes_, owners = self._training_set(X, y)
        self.n_samples_fit_ = len(atoms)
        self.method_ = self._method(atoms, owners)
        self.support_ = pruned(self.method_.kernel, atoms, owners, self.max_atoms_per_class, self.prune_tolerance)
        self.atoms_, self.owners_ = atoms[self.support_], owners[self.support_]
        self._prepare()
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def decision_function(self, X: ArrayLike) -> Floats:
        """Scores each class as 1 / (1 + residual); the largest wins.

        The shape is (probes, classes). With two classes it is (probes,): the second's score less the first's.
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def coefficients(self, X: ArrayLike) -> Floats:
        """Solves for each probe's coefficients: (probes, training rows), zero for pruned rows and non-neighbours."""
        probes = self._probes(X)
        coefficients = np.zeros((len(probes), self.n_samples_fit_))
        for part in self._batches(probes):
            coefficients[part, self.support_] = self._represent(probes[part]).coefficients
        return coefficients

    def residuals(self, X: ArrayLike) -> Floats:
        """Measures how badly each class reconstructs each probe (eq. 20): (probes, classes). The smallest wins."""
        return self.both_residuals(X)[self.residual]

    def both_residuals(self, X: ArrayLike) -> dict[str, Floats]:
        """Computes the "plain" and the "scaled" residuals from one solve."""
        probes = self._probes(X)
        gain, length = np.zeros((2, len(probes), len(self.classes_)))
        for part in self._batches(probes):
            found = self._represent(probes[part])
            gain[part], length[part] = found.explained, found.coefficient_length
        plain = np.sqrt(np.maximum(self.method_.kernel.with_itself(probes)[:, None] - gain, 0))
        return {"plain": plain, "scaled": (plain + 1e-12) / np.maximum(length, 1e-12)}

    def _scores(self, X: ArrayLike) -> Floats:
        # Bounded, because a class with no coefficients has a huge scaled residual, which would swamp a calibrator.
        return 1 / (1 + self.residuals(X))

    def _prepare(self) -> None:
        exact = self.n_neighbors is None or self.n_neighbors >= len(self.atoms_)
        self.whole_ = WholeDictionary(self.method_, self.atoms_, self.owners_) if exact else None

    def _batches(self, probes: Floats) -> list[slice]:
        count = 0 if self.whole_ else self.n_neighbors
        # The exact solver is fastest while a batch's vectors stay in the cache.
        return batches(len(probes), max(8192, len(self.atoms_), count * (count + probes.shape[1])))

    def _represent(self, probes: Floats) -> Representation:
        if self.whole_:
            return self.whole_.represent(probes)
        rows = largest(probes @ self.atoms_.T, self.n_neighbors)
        owners = self.owners_[rows]
        near = represent(self.method_, probes, self.atoms_, rows, owners)
        found = Representation(
            np.zeros((len(probes), len(self.atoms_))), *np.zeros((3, len(probes), len(self.classes_)))
        )
        np.put_along_axis(found.coefficients, rows, near.coefficients, axis=1)
        np.put_along_axis(found.explained, owners, near.explained, axis=1)
        np.put_along_axis(found.coefficient_length, owners, near.coefficient_length, axis=1)
        return found


@dataclass(kw_only=True, eq=False, repr=False)
class KCNRC(_WithKernel, _Classifier):
    """Kernel collaborative neighbour representation classifier: the paper's algorithm 2 (eq. 15 to 20).

    Writes a probe as a weighted sum of all training rows in kernel space, favouring near ones, and picks the class
    whose rows reconstruct it best. X is (samples, features) and y is (samples,).

    >>> model = KCNRC().fit([[1, 0, 0], [1, 0.2, 0], [0, 1, 0], [0, 0, 1]], ["ann", "ann", "bob", "cy"])
    >>> model.predict([[0.9, 0.1, 0], [0, 0.1, 2]]).tolist()
    ['ann', 'cy']
    """

    ridge: float = 0.001
    locality: float = 0.01
    n_neighbors: int | None = None

    def _method(self, atoms: Floats, owners: Ints) -> Method:
        return Method(self._kernel(), self.ridge, self.locality)


@dataclass(kw_only=True, eq=False, repr=False)
class KCRC(_WithKernel, _Classifier):
    """Kernel collaborative representation: KCNRC with σ = 0."""

    ridge: float = 0.005
    n_neighbors: int | None = None

    def _method(self, atoms: Floats, owners: Ints) -> Method:
        return Method(self._kernel(), self.ridge, 0.0)


class _LinearClassifier(_Classifier):
    """Reconstructs in the input space. There the plain residual follows the lighting, and "scaled" does better."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # In scikit-learn's two-feature check, every class spans the plane.
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class CNRC(_LinearClassifier):
    """Collaborative neighbour representation (eq. 3 and 4): KCNRC with a linear kernel."""

    ridge: float = 0.005
    locality: float = 0.02
    n_neighbors: int | None = None

    def _method(self, atoms: Floats, owners: Ints) -> Method:
        return Method(LINEAR, self.ridge, self.locality)


@dataclass(kw_only=True, eq=False, repr=False)
class CRC(_LinearClassifier):
    """Collaborative representation: ridge regression of the probe on all atoms."""

    ridge: float = 0.02
    n_neighbors: int | None = None

    def _method(self, atoms: Floats, owners: Ints) -> Method:
        return Method(LINEAR, self.ridge, 0.0)


@dataclass(kw_only=True, eq=False, repr=False)
class CNRCKLFDA(_WithKernel, _LinearClassifier):
    """CNRC with distances measured after KLFDA: the paper's algorithm 1 (eq. 9 to 13). See `KLFDA`."""

    ridge: float = 0.005
    locality: float = 0.02
    n_neighbors: int | None = None
    n_components: int | None = None
    regularization: float = 1e-3
    n_landmarks: int = 1500

    def _method(self, atoms: Floats, owners: Ints) -> Method:
        return Method(LINEAR, self.ridge, self.locality, self._projection(atoms, owners))


@dataclass(kw_only=True, eq=False, repr=False)
class KSRC(_WithKernel, _Classifier):
    """Kernel sparse representation: minimises xᵀKx - 2xᵀk_y + λ|x|₁, with λ given as `ridge`."""

    ridge: float = 0.001
    tol: float = 1e-5

    def _method(self, atoms: Floats, owners: Ints) -> Method:
        return Method(self._kernel(), self.ridge, 0.0)

    def _prepare(self) -> None:
        gram = self.method_.kernel(self.atoms_, self.atoms_)
        self.people_, self.lasso_ = People(gram, self.owners_), LassoSolver(gram, self.ridge, self.tol)

    def _batches(self, probes: Floats) -> list[slice]:
        return batches(len(probes), 8192)

    def _represent(self, probes: Floats) -> Representation:
        similarities = self.method_.kernel(probes, self.atoms_)
        return self.people_.represent(similarities, self.lasso_.solve(similarities))


@dataclass(kw_only=True, eq=False, repr=False)
class KLFDA(_WithKernel, ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """Kernel local Fisher discriminant analysis (eq. 5 to 8), scaled to the input's mean squared distance.

    n_components : by default one less than the classes
    regularization : ε, added to the within-class scatter
    n_landmarks : with more rows than this, the projection is expanded over a random subset of them
    affinity : "local" is Sugiyama's; "constant" gives kernel Fisher discriminant analysis
    """

    n_components: int | None = None
    regularization: float = 1e-3
    n_landmarks: int = 1500
    affinity: Literal["local", "constant"] = "local"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        atoms, _, owners = self._training_set(X, y)
        self.projection_ = self._projection(atoms, owners, local=self.affinity == "local")
        self._n_features_out = self.projection_.weights.shape[1]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        probes = self._probes(X)
        return np.concatenate([self.projection_(probes[part]) for part in batches(len(probes), self.n_landmarks)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
