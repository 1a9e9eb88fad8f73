"""Groups and samples rows by person."""

import numpy as np

from kcnrc.plumbing.arrays import Bools, Ints


def rows_by_owner(owners: Ints) -> list[Ints]:
    order = np.argsort(owners, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)


def rows_of_some_people(owners: Ints, most_rows: int, rng: np.random.Generator) -> Ints:
    """Picks the rows of random people, up to `most_rows` rows, in ascending order."""
    if len(owners) <= most_rows:
        return np.arange(len(owners))
    people, person = np.unique(owners, return_inverse=True)
    return np.sort(np.argsort(rng.permutation(len(people))[person], kind="stable")[:most_rows])


def all_linked(alike: Bools, known: int = 1) -> bool:
    """Tells whether the adjacency matrix `alike` connects every row to one of the first `known`."""
    reached = np.arange(len(alike)) < known
    for _ in range(len(alike) - known):
        reached |= alike[reached].any(axis=0)
    return bool(reached.all())
