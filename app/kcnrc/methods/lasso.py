"""Solves for KSRC's coefficients: argmin xᵀKx - 2xᵀb + λ|x|₁, by ADMM on a whole batch of probes."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kcnrc.methods.exact import is_definite, shifted_inverse, times
from kcnrc.plumbing.arrays import Floats

_MOST_STEPS = 5000
_CHECK_EVERY = 10
_OVER_RELAXATION = 1.7


class LassoSolver:
    def __init__(self, gram: Floats, penalty: float, tolerance: float) -> None:
        self._penalty, self._tolerance = penalty, tolerance
        spread = max(float(np.diagonal(gram).mean() - gram.mean()), 1e-6)
        # ADMM is fastest when its step is near the curvature among the atoms in use, which the penalty sets.
        self._step = 3 * np.sqrt(spread * max(penalty, 1e-6))
        if not is_definite(gram, self._step):
            raise ValueError("KSRC needs a positive semi-definite kernel.")
        self._inverse = shifted_inverse(gram, self._step)
        self._scaled = (self._step * self._inverse).astype(np.float32 if tolerance >= 1e-4 else np.float64)

    def solve(self, similarities: Floats) -> Floats:
        ridge = times(similarities, self._inverse).astype(self._scaled.dtype)
        found, sparse, dual = np.zeros((3, *ridge.shape), ridge.dtype)
        rows, cut = np.arange(len(ridge)), float(self._penalty / 2 / self._step)
        for step in range(1, _MOST_STEPS + 1):
            dense = ridge + times(sparse - dual, self._scaled)
            moved = _OVER_RELAXATION * (dense - sparse)
            dual += sparse + moved
            clipped = dual.clip(-cut, cut)
            sparse, dual = dual - clipped, clipped
            if step % _CHECK_EVERY == 0:
                found[rows] = sparse
                going = np.vecdot(moved, moved) > self._tolerance**2 * np.vecdot(dense, dense) + 1e-20
                rows, ridge, sparse, dual = rows[going], ridge[going], sparse[going], dual[going]
                if not len(rows):
                    break
        else:
            warnings.warn(f"KSRC did not converge for {len(rows)} probes; raise tol.", ConvergenceWarning, stacklevel=2)
        return np.asarray(found, np.float64)
