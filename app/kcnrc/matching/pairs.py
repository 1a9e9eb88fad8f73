"""The people in a gallery who look most alike."""

import numpy as np

from kcnrc.matching.dictionary import REMOVED, Dictionary

_NEIGHBOURS = 40  # Enough to see past a person's own faces.


def closest_pairs(dictionary: Dictionary, count: int, newest_faces: int) -> list[tuple[int, int, float]]:
    """Two people and the cosine of their closest faces, closest first. One of the two is among the newest faces."""
    rows = np.flatnonzero(dictionary.owners != REMOVED)[-newest_faces:]
    if not len(rows):
        return []
    atoms, mine = dictionary.atoms[rows], dictionary.owners[rows]
    near = dictionary.nearest(atoms, _NEIGHBOURS)
    cosines = np.column_stack([np.vecdot(dictionary.atoms[column], atoms) for column in near.T])
    theirs = dictionary.owners[near]
    pairs: dict[tuple[int, int], float] = {}
    for row, column in zip(*np.unravel_index(np.argsort(-cosines, axis=None), near.shape), strict=True):
        first, second = sorted((int(mine[row]), int(theirs[row, column])))
        if first not in (second, REMOVED):
            pairs.setdefault((first, second), float(cosines[row, column]))
            if len(pairs) == count:
                break
    return [(*pair, cosine) for pair, cosine in pairs.items()]
