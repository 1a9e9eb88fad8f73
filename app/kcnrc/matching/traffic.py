"""Corrects scores for what the faces at one camera have in common. docs/decisions.md has the method."""

from dataclasses import dataclass

import numpy as np

from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats

_HALF_TRUST_PEOPLE = 12  # The mean of this many people is believed by half.
_OWN_SAMPLE_COSINE = 0.3  # 999 of 1,000 pairs of different people are less alike.
_CHANCE_COSINE = 0.11  # 9 in 10 pairs of different people are less alike.
_MOST_DISCOUNT = 0.25


@dataclass(frozen=True)
class Traffic:
    regulars: Floats  # An atom for each of the people who were recognised at the door.
    strangers: Floats  # An atom for each of the last few who were not.
    allowance: float = 0.0  # How far the threshold stands above the gallery's already.

    def centred(self, probes: Floats) -> Floats:
        """The probes less the regulars' mean. A probe's own person is left out of it, or they would be missed more."""
        if not len(self.regulars):
            return probes
        cosines = probes @ self.regulars.T
        is_own = cosines.max(axis=1, keepdims=True) > _OWN_SAMPLE_COSINE
        total = self.regulars.sum(axis=0) - is_own * self.regulars[cosines.argmax(axis=1)]
        return unit_rows(probes - total / (len(self.regulars) - is_own + _HALF_TRUST_PEOPLE)).astype(np.float32)

    def discount(self, atoms: Floats) -> Floats:
        """What to take from the scores of atoms that the recent strangers resemble beyond chance. Never negative."""
        if not (count := len(self.strangers)):
            return np.zeros(atoms.shape[:-1])
        likeness = atoms @ self.strangers.sum(axis=0) / (count + 2)
        return np.asarray(likeness - _CHANCE_COSINE / count**0.5 - self.allowance).clip(0, _MOST_DISCOUNT)
