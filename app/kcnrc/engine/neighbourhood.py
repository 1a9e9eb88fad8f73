"""Represents each probe by its nearest atoms alone, which costs one scan and no n x n matrix."""

from dataclasses import dataclass

import numpy as np

from kcnrc.arrays import Floats, Ints
from kcnrc.engine.solver import Method, explained, same_person, solve_directly, squared_distances

_SCAN_CELLS = 2**22  # Similarities held at once.


@dataclass(frozen=True)
class Representation:
    """All (probes, atoms used). The last two hold, at each atom, the figure of that atom's owner."""

    coefficients: Floats
    explained: Floats  # s - r_i²
    coefficient_length: Floats  # |x_i|


def largest(values: Floats, count: int) -> Ints:
    """The columns of each row's `count` largest values, in no order."""
    if count >= values.shape[1]:
        return np.broadcast_to(np.arange(values.shape[1]), values.shape)
    return np.argpartition(values, -count, axis=1)[:, -count:]


def batches(probes: int, cells_each: int) -> list[slice]:
    size = max(1, _SCAN_CELLS // max(cells_each, 1))
    return [slice(start, start + size) for start in range(0, probes, size)]


def represent(
    method: Method, probes: Floats, neighbours: Floats, owners: Ints, distances: Floats | None = None
) -> Representation:
    """`neighbours` is (probes, atoms, features). Squared `distances` replace the kernel's own."""
    gram = method.kernel(neighbours, neighbours)
    similarities = method.kernel(probes[:, None], neighbours)[:, 0]
    if distances is None:
        own = method.kernel.with_itself(probes)
        distances = squared_distances(own, similarities, np.diagonal(gram, axis1=1, axis2=2))
    coefficients = solve_directly(gram, similarities, method.diagonal(distances))
    together = same_person(owners)
    return Representation(
        coefficients,
        np.matvec(together, explained(gram * together, similarities, coefficients)),
        np.sqrt(np.matvec(together, coefficients**2)),
    )
