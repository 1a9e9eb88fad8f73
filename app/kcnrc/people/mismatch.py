"""Finds the photos in an enrolment that show someone else."""

import numpy as np

from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Bools, Floats


def same_person(stored: list[Floats], new: list[Floats], least_cosine: float) -> Bools:
    """Which new faces belong with the stored ones. With none stored, those of the majority; without one, none.

    A face is judged by its mean cosine to the others, as its best would pass more strangers with every photo.
    """
    rows = unit_rows(np.array(stored + new))
    cosines = rows @ rows.T
    accepted = np.arange(len(rows)) < len(stored)
    if not stored:
        accepted[np.argmax((cosines >= least_cosine).sum(axis=1) + cosines.mean(axis=1))] = True
    while not accepted.all():
        likeness = np.where(accepted, -1, cosines[accepted].mean(axis=0))
        if likeness.max() < least_cosine:
            break
        accepted[likeness.argmax()] = True
    has_majority = bool(stored) or 2 * accepted.sum() > len(new)
    return np.asarray(accepted[len(stored) :] & has_majority)
