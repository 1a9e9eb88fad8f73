"""Doubts a probe that resembles many people at once.

A group within a gallery, such as those enrolled by one camera, may be far more alike than the rest.
A threshold set for the whole gallery would admit too many strangers who resemble that group.
"""

import numpy as np

from kcnrc.plumbing.arrays import Floats, Ints

FEWEST_PEOPLE = 30
_RANKS = slice(2, 6)  # Past the probe's own person and a twin.
_USUAL_DEVIATIONS = 2.3
_SLOPE = 2.5


def crowding(cosines: Floats, owners: Ints) -> Floats:
    """The mean cosine to the third to sixth closest people, from (probes, neighbours); low if there are fewer."""
    order = np.argsort(-cosines, axis=1)
    cosines, owners = np.take_along_axis(cosines, order, axis=1), np.take_along_axis(owners, order, axis=1)
    first_face = (owners[:, :, None] == owners[:, None, :]).argmax(axis=2) == np.arange(owners.shape[1])
    rank = first_face.cumsum(axis=1) - 1
    counted = first_face & (rank >= _RANKS.start) & (rank < _RANKS.stop)
    return np.asarray((cosines * counted).sum(axis=1) / (_RANKS.stop - _RANKS.start))


def usual(held_out_crowding: Floats) -> float:
    """The spread is read from the lower half, which a crowded group does not reach."""
    low, middle = np.quantile(held_out_crowding, (0.16, 0.5))
    return float(middle + _USUAL_DEVIATIONS * (middle - low))


def discount(found: Floats, usual_crowding: float) -> Floats:
    return np.asarray(_SLOPE * np.maximum(found - usual_crowding, 0))
