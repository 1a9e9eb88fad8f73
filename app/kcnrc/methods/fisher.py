"""Kernel local Fisher discriminant analysis (eq. 5 to 8; Sugiyama, 2007)."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import eigh  # Not needed to serve a stored model.

from kcnrc.methods.grouping import rows_by_owner
from kcnrc.methods.kernels import Kernel
from kcnrc.methods.solver import squared_distances
from kcnrc.plumbing.arrays import Floats, Ints

_SCALE_NEIGHBOUR = 7


@dataclass(frozen=True)
class Projection:
    """Projects rows by KLFDA (Tᵀk_y), scaled so that atoms are on average as far apart as in the input space."""

    kernel: Kernel
    landmarks: Floats  # (landmarks, features)
    weights: Floats  # T, (landmarks, components)

    def __call__(self, rows: Floats) -> Floats:
        return self.kernel(rows, self.landmarks) @ self.weights


def choose_landmarks(atoms: int, most: int) -> Ints:
    return np.sort(np.random.default_rng(0).permutation(atoms)[:most])


def fit_projection(
    kernel: Kernel,
    atoms: Floats,
    owners: Ints,
    landmarks: Floats,
    *,
    components: int | None = None,
    regularisation: float = 1e-3,
    local: bool = True,
) -> Projection:
    """Fits KLFDA by solving K L⁽ᵐ⁾ K a = μ (K L⁽ʷ⁾ K + εI) a, with K between the atoms and the landmarks."""
    atoms = atoms.astype(np.float64, copy=False)
    features = kernel(atoms, landmarks.astype(np.float64))
    features -= features.mean(axis=0)  # Laplacians ignore a shift, and the sums lose fewer digits.
    within, mixture = np.zeros_like(features), features.copy()
    groups = rows_by_owner(owners)
    for rows in (rows for rows in groups if len(rows) > 1):
        own = features[rows]
        affinity = _affinity(kernel, atoms[rows]) if local else np.ones((len(rows), len(rows)))
        spread = affinity.sum(axis=1, keepdims=True) * own - affinity @ own
        within[rows] = spread / len(rows)
        # Every pair weighs 1 / n in the mixture, except that a person's own weigh A / n.
        mixture[rows] += (spread - len(rows) * own + own.sum(axis=0)) / len(atoms)
    size = len(landmarks)
    count = min(components or max(len(groups) - 1, 1), size)
    within_scatter = features.T @ within
    within_scatter[np.diag_indices(size)] += regularisation + 1e-13 * np.trace(within_scatter)
    few = {"subset_by_index": (size - count, size - 1)} if count < size / 4 else {}
    values, vectors = eigh(features.T @ mixture, within_scatter, **few)
    weights = (vectors * np.sqrt(values.clip(min=0)))[:, : -count - 1 : -1]
    projected_variance = float((features @ weights).var(axis=0).sum())
    scale = np.sqrt(atoms.var(axis=0).sum() / projected_variance) if projected_variance > 1e-20 else 0.0
    return Projection(kernel, landmarks, (weights * scale).astype(landmarks.dtype))


def _affinity(kernel: Kernel, atoms: Floats) -> Floats:
    gram = kernel(atoms, atoms)
    distances = squared_distances(np.diagonal(gram), gram, np.diagonal(gram)).clip(min=0)
    neighbour = min(_SCALE_NEIGHBOUR, len(atoms) - 1)
    scales = np.sqrt(np.partition(distances, neighbour, axis=1)[:, neighbour])
    return np.asarray(np.exp(-distances / np.maximum(np.outer(scales, scales), 1e-12)))
