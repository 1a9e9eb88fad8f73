"""Whether faces show one person, by their cosine alone. Doors decide by a gallery's scores instead."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kcnrc.calibration.priors import Prior
from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats
from kcnrc.vision.catalogue import is_network
from kcnrc.vision.recognisability import BUFFALO_S, CLASSIC, SFACE, check_for


@dataclass(frozen=True)
class Likeness:
    pipeline: str
    same_person: float = 0.38  # With SFace on LFW, 99 in 100 of a person's photos are over it, and 6 in 10,000 others'.
    same_visit: float = 0.5  # Over this, two frames of one camera show one person, and seldom two.
    mismatch: float | None = None  # Under this, two photos are taken for different people. None if not measured.

    def cosines(self, first: Sequence[Floats], second: Sequence[Floats]) -> Floats:
        """Of each of the first to each of the second, less what all clean faces have in common."""
        check = check_for(self.pipeline)
        rows, columns = (unit_rows(np.array(some)) for some in (first, second))
        if check:
            rows, columns = unit_rows(rows - check.centre), unit_rows(columns - check.centre)
        return rows @ columns.T

    def belonging(self, stored: list[Floats], new: list[Floats]) -> list[bool]:
        """Which new faces belong with the stored ones. With none stored, those of the majority; without one, none.

        A face is judged by its mean cosine to the others, as its best would pass more strangers with every photo.
        """
        if self.mismatch is None or not new:
            return [True] * len(new)
        cosines = self.cosines(stored + new, stored + new)
        accepted = np.arange(len(cosines)) < len(stored)
        if not stored:
            accepted[np.argmax((cosines >= self.mismatch).sum(axis=1) + cosines.mean(axis=1))] = True
        while not accepted.all():
            means = np.where(accepted, -1, cosines[accepted].mean(axis=0))
            if means.max() < self.mismatch:
                break
            accepted[means.argmax()] = True
        has_majority = bool(stored) or 2 * accepted.sum() > len(new)
        return list(accepted[len(stored) :] & has_majority)


_MEASURED = {
    SFACE: Likeness(SFACE, mismatch=0.38),
    BUFFALO_S: Likeness(BUFFALO_S, same_person=0.31, same_visit=0.45, mismatch=0.31),
    CLASSIC: Likeness(CLASSIC, same_visit=0.72, mismatch=0.14),
}


def likeness_for(pipeline: str, prior: Prior | None = None, own_mismatch: float | None = None) -> Likeness:
    """Other features take their statistics' bound for a mismatch. A network takes its gallery's own, if higher."""
    bounds = [prior.mismatch_cosine] if prior else []
    bounds += [own_mismatch] if own_mismatch and is_network(pipeline) else []
    return _MEASURED.get(pipeline) or Likeness(pipeline, mismatch=max(bounds, default=None))
