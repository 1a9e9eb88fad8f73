"""Corrects scores for what the faces at one camera have in common. docs/decisions.md has the method."""

from dataclasses import dataclass

import numpy as np

from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats

_HALF_TRUST_PEOPLE = 12  # The mean of this many people is believed by half.
_OWN_SAMPLE_COSINE = 0.3  # 999 of 1,000 pairs of different people are less alike.
_CHANCE_COSINE = 0.11  # 9 in 10 pairs of different people are less alike.
_MOST_DISCOUNT = 0.25
# A camera's strangers vary more as well as scoring higher. At 1, a door with two sources admitted 1.6 times the budget.
_DISCOUNT_GAIN = 1.4
SAME_STRANGER_COSINE = 0.6


@dataclass(frozen=True)
class Traffic:
    reference_embeddings: Floats  # An atom for each of the people who were recognised at the door.
    strangers: Floats  # An atom for each of the last few who were not.
    allowance: float = 0.0  # How far the threshold stands above the gallery's already.

    def centred(self, probes: Floats) -> Floats:
        """The probes less the references' mean. A probe's own person is left out, or they would be missed more."""
        if not len(references := self.reference_embeddings):
            return probes
        cosines = probes @ references.T
        is_own = cosines.max(axis=1, keepdims=True) > _OWN_SAMPLE_COSINE
        total = references.sum(axis=0) - is_own * references[cosines.argmax(axis=1)]
        return unit_rows(probes - total / (len(references) - is_own + _HALF_TRUST_PEOPLE)).astype(np.float32)

    def discount(self, probes: Floats, atoms: Floats, mean_atom: Floats) -> Floats:
        """What to take from the scores of each probe's atoms, if recent strangers resemble them. Never negative.

        A probe's own last try is left out, or someone who was missed once would be missed from then on. So is the
        likeness to the gallery's `mean_atom`: all faces share it in a small gallery, and its threshold covers it.
        """
        cosines = probes @ self.strangers.T
        is_own = cosines.max(axis=1, keepdims=True) >= SAME_STRANGER_COSINE
        total = self.strangers.sum(axis=0) - is_own * self.strangers[cosines.argmax(axis=1)]
        count = np.maximum(len(self.strangers) - is_own, 1)
        likeness = np.matvec(atoms, total) / (count + 2) - (atoms @ mean_atom).clip(min=0)
        return np.asarray(_DISCOUNT_GAIN * (likeness - _CHANCE_COSINE / count**0.5 - self.allowance)).clip(
            0, _MOST_DISCOUNT
        )
