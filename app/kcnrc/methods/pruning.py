"""Drops atoms that a person's other atoms already span."""

import numpy as np

from kcnrc.methods.grouping import rows_by_owner
from kcnrc.methods.kernels import Kernel
from kcnrc.plumbing.arrays import Floats, Ints


def pruned(kernel: Kernel, atoms: Floats, owners: Ints, most: int | None, tolerance: float = 0.0) -> Ints:
    """Chooses the rows to keep, ascending: for each person at least one, and at most `most`."""
    kept = []
    for rows in rows_by_owner(owners):
        count = min(most or len(rows), len(rows))
        if count < len(rows) or tolerance:
            own = atoms[rows].astype(np.float64)
            rows = rows[_pivots(kernel(own, own), count, tolerance)]
        kept.append(rows)
    return np.sort(np.concatenate(kept))


def _pivots(gram: Floats, count: int, tolerance: float) -> list[int]:
    """Pivoted Cholesky, until no atom lies further than sqrt(tolerance) from the span of those chosen."""
    chosen: list[int] = []
    while len(chosen) < count:
        unexplained = np.diagonal(gram)
        if chosen and unexplained.max() <= max(tolerance, 1e-10):
            break
        # The most typical face first, so that a cap of one keeps no outlier; then always the furthest.
        pivot = int(np.argmax(unexplained if chosen else gram.sum(axis=0)))
        chosen.append(pivot)
        gram = gram - np.outer(gram[pivot], gram[pivot]) / max(gram[pivot, pivot], 1e-300)
    return chosen
