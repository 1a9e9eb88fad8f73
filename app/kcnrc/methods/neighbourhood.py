"""Represents each probe by its nearest atoms alone, which costs one scan and no n x n matrix."""

import numpy as np

from kcnrc.methods.solver import Method, Representation, explained, solve_directly, squared_distances
from kcnrc.plumbing.arrays import Floats, Ints

_CELLS = 2**21  # Numbers that one batch holds at once.


def largest(values: Floats, count: int) -> Ints:
    """Finds the columns of each row's `count` largest values, in no order."""
    if count >= values.shape[1]:
        return np.broadcast_to(np.arange(values.shape[1]), values.shape)
    return np.argpartition(values, -count, axis=1)[:, values.shape[1] - count :]


def batches(rows: int, cells_each: int) -> list[slice]:
    size = max(1, _CELLS // max(cells_each, 1))
    return [slice(start, start + size) for start in range(0, rows, size)]


def represent(method: Method, probes: Floats, atoms: Floats, rows: Ints, owners: Ints) -> Representation:
    """Solves each probe over its `rows`. Those, `owners` and the result are (probes, neighbours); sums are by owner."""
    neighbours = atoms[rows]
    gram = method.kernel(neighbours, neighbours)
    similarities = method.kernel(probes[:, None], neighbours)[:, 0]
    if method.metric:
        used, places = np.unique(rows, return_inverse=True)
        apart = method.metric(atoms[used])[places] - method.metric(probes)[:, None]
        distances = np.vecdot(apart, apart)
    else:
        own = method.kernel.with_itself(probes)
        distances = squared_distances(own, similarities, np.diagonal(gram, axis1=1, axis2=2))
    coefficients = solve_directly(gram, similarities, method.diagonal(distances))
    same_person = owners[:, :, None] == owners[:, None, :]
    terms = explained(np.matvec(gram * same_person, coefficients), similarities, coefficients)
    gain, squares, total = np.moveaxis(np.stack([terms, coefficients**2, coefficients], axis=1) @ same_person, 1, 0)
    return Representation(coefficients, gain, np.sqrt(squares), total)
