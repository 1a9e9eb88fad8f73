"""Solves the paper's system over all atoms, without a factorisation for each probe.

Write A = G + diag(d) as M + Δ, with M = G + wI fixed and w a typical d. Conjugate gradients
preconditioned with P = M⁻¹ then cost one product with P a step, shared by all probes of a batch.

Each answer is checked. For any x, let s = P(b - Δx) - x. The error is s - A⁻¹Δs, and no eigenvalue of A
is under min(d), so its length is at most |s| + |Δs| / min(d). A probe that fails this goes on to
double precision, and then to the direct solve.
"""

import numpy as np
from numpy.linalg import norm
from scipy import sparse
from scipy.linalg import blas, lapack

from kcnrc.methods.solver import Representation, explained, solve_directly
from kcnrc.plumbing.arrays import Bools, Floats, Ints

_MOST_STEPS = 120
_LARGEST_CONDITION = 1e9  # Beyond it P itself is too inexact to prove anything.
_LARGE = 512  # From this many atoms on, single precision saves time.
_TOLERANCE, _SMALL_TOLERANCE = 2e-5, 1e-8


class People:
    """Sums coefficients over all atoms into each person's residual terms. `owners` are numbered from 0."""

    def __init__(self, gram: Floats, owners: Ints) -> None:
        self._members = sparse.csr_array((np.ones(len(owners)), (np.arange(len(owners)), owners)))
        rows, columns = (self._members @ self._members.T).nonzero()
        self._within = sparse.csr_array((gram[rows, columns], (rows, columns)), shape=gram.shape)

    def represent(self, similarities: Floats, coefficients: Floats) -> Representation:
        """Sums by person: two (probes, atoms) arrays in, (probes, people) out. The coefficients pass through."""
        terms = explained((self._within @ coefficients.T).T, similarities, coefficients)
        by_person = self._members.T @ np.concatenate([terms, coefficients**2, coefficients]).T
        gain, squares, total = np.split(by_person.T, 3)
        return Representation(coefficients, gain, np.sqrt(squares), total)


class ExactSolver:
    def __init__(self, gram: Floats, typical_diagonal: float) -> None:
        self._gram, self._shift = gram, typical_diagonal
        self._tolerance = _TOLERANCE if len(gram) >= _LARGE else _SMALL_TOLERANCE
        # Rounding leaves a kernel matrix slightly indefinite; a callable's may be far from definite.
        self._slack = 1e-14 * float(np.abs(np.trace(gram))) + 1e-300
        provable = typical_diagonal * _LARGEST_CONDITION > np.trace(gram) and is_definite(gram, self._slack)
        self._inverses = [shifted_inverse(gram, typical_diagonal)] if provable else []
        if provable and len(gram) >= _LARGE:
            self._inverses.insert(0, self._inverses[0].astype(np.float32))

    def solve(self, similarities: Floats, diagonal: Floats) -> Floats:
        """Solves for the coefficients. Both arguments and the result are (probes, atoms)."""
        coefficients, proved = self.iterate(similarities, diagonal)
        for row in np.flatnonzero(~proved):
            coefficients[row] = solve_directly(self._gram, similarities[row, None], diagonal[row, None])[0]
        return coefficients

    def iterate(self, similarities: Floats, diagonal: Floats) -> tuple[Floats, Bools]:
        """Runs conjugate gradients. Returns the coefficients, and whether each probe's meet the error bound."""
        proved = np.zeros(len(similarities), bool)
        if not self._inverses:
            return np.zeros_like(similarities), proved
        precise, change = self._inverses[-1], diagonal - self._shift
        start = times(similarities, precise)
        if not change.any():
            return start, ~proved
        coefficients, lowest = start.copy(), diagonal.min(axis=1) - self._slack
        for inverse in self._inverses:
            if not len(rows := np.flatnonzero(~proved & (lowest > 0))):
                break
            delta, floor = change[rows], lowest[rows]
            x = start[rows] + _correction(inverse, start[rows], delta, floor, self._tolerance / 2)
            step = times(similarities[rows] - delta * x, precise) - x
            proved[rows] = _error_bound(step, delta, floor) <= self._tolerance * _scale(x)
            coefficients[rows] = x
        return coefficients, proved


def is_definite(gram: Floats, shift: float) -> bool:
    return bool(lapack.dpotrf(_shifted(gram, shift), overwrite_a=True, clean=False)[1] == 0)


def shifted_inverse(gram: Floats, shift: float) -> Floats:
    upper = lapack.dpotri(lapack.dpotrf(_shifted(gram, shift), overwrite_a=True)[0], overwrite_c=True)[0]
    return np.ascontiguousarray(upper + np.triu(upper, 1).T)


def times(rows: Floats, symmetric: Floats) -> Floats:
    if len(rows) > 1:
        return rows @ symmetric
    # One probe is bound by memory, and BLAS's symmetric product reads only half the matrix.
    return np.asarray(blas.get_blas_funcs("symv", (symmetric,))(1, symmetric.T, rows[0])[None])


def _shifted(gram: Floats, shift: float) -> Floats:
    shifted = np.array(gram.T, dtype=np.float64, order="F")
    shifted[np.diag_indices_from(shifted)] += shift
    return shifted


def _error_bound(step: Floats, delta: Floats, lowest: Floats) -> Floats:
    changed = delta * step
    return np.asarray(np.sqrt(np.vecdot(step, step)) + np.sqrt(np.vecdot(changed, changed)) / lowest)


def _scale(coefficients: Floats) -> Floats:
    """Scales the tolerance, making it relative for short vectors and absolute for long ones."""
    return np.asarray(np.minimum(norm(coefficients, axis=1), 1))


def _correction(inverse: Floats, start: Floats, delta: Floats, lowest: Floats, tolerance: float) -> Floats:
    """Conjugate gradients on A e = -Δ start, in the precision of `inverse`. Probes leave as they converge."""
    goal, rows = tolerance * _scale(start), np.arange(len(start))
    residual, delta = (-delta * start).astype(inverse.dtype), delta.astype(inverse.dtype)
    found, error, direction, m_direction = np.zeros((4, *start.shape), inverse.dtype)
    energy = np.ones((len(start), 1), inverse.dtype)
    with np.errstate(all="ignore"):  # A breakdown gives NaN, which fails the proof.
        for _ in range(_MOST_STEPS):
            step = times(residual, inverse)
            going = _error_bound(step, delta, lowest) > goal
            if not going.all():
                found[rows[~going]] = error[~going]
                rows, goal, lowest, delta, energy = rows[going], goal[going], lowest[going], delta[going], energy[going]
                residual, step, error = residual[going], step[going], error[going]
                direction, m_direction = direction[going], m_direction[going]
                if not len(rows):
                    break
            previous, energy = energy, np.vecdot(residual, step)[:, None]
            direction = step + energy / previous * direction
            m_direction = residual + energy / previous * m_direction  # As M step = residual, no product is needed.
            a_direction = m_direction + delta * direction
            length = energy / np.vecdot(direction, a_direction)[:, None]
            error += length * direction
            residual -= length * a_direction
    found[rows] = error
    return np.asarray(found)
