"""The one solver behind every method.

    x = (G + λI + σ diag(g))⁻¹ b          r_i² = s - 2 x_iᵀ b_i + x_iᵀ G_ii x_i

G is the atoms' Gram matrix, b holds the probe's kernel values, s its own, and g its squared distances
to the atoms. A subscript i keeps the part that belongs to person i. These are the paper's eq. 17 and 20.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from kcnrc.methods.kernels import Kernel
from kcnrc.plumbing.arrays import Floats


@dataclass(frozen=True)
class Method:
    kernel: Kernel = field(default_factory=Kernel)
    ridge: float = 0.01  # λ
    locality: float = 0.1  # σ
    metric: Callable[[Floats], Floats] | None = None  # g is measured after this projection, if there is one.

    def diagonal(self, squared_distances: Floats) -> Floats:
        return self.ridge + self.locality * np.maximum(squared_distances, 0)


@dataclass(frozen=True)
class Representation:
    coefficients: Floats  # x
    explained: Floats  # s - r_i²
    coefficient_length: Floats  # |x_i|
    coefficient_sum: Floats


def squared_distances(own: Floats, similarities: Floats, atoms_own: Floats) -> Floats:
    """Computes squared distances (eq. 15) from (probes,), (probes, atoms) and (atoms,) or (probes, atoms)."""
    return own[:, None] - 2 * similarities + atoms_own


def solve_directly(gram: Floats, similarities: Floats, diagonal: Floats) -> Floats:
    """Factors one system for each probe. `gram` is (atoms, atoms), or one a probe; the rest are (probes, atoms)."""
    count = diagonal.shape[1]
    systems = np.array(np.broadcast_to(gram, (len(diagonal), count, count)), dtype=np.float64, order="C")
    systems.reshape(len(diagonal), -1)[:, :: count + 1] += diagonal
    try:
        return np.linalg.solve(systems, similarities[..., None])[..., 0]
    except np.linalg.LinAlgError:  # Identical atoms and no ridge.
        return np.asarray(np.linalg.pinv(systems, hermitian=True) @ similarities[..., None])[..., 0]


def explained(rebuilt: Floats, similarities: Floats, coefficients: Floats) -> Floats:
    """Computes each atom's term of s - r_i², where `rebuilt` holds G_ii x_i."""
    return np.asarray(coefficients * (2 * similarities - rebuilt))
