"""Tells from a face's vector alone whether it shows a person or mostly damage. docs/decisions.md has the method.

Faces with the same damage get much the same vector, so one that was enrolled would admit all the others.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from kcnrc.plumbing.arrays import Bools, Floats

# The pipelines whose limits were measured.
SFACE, BUFFALO_S, CLASSIC = "sface/1/3ad11655", "buffalo_s/1/daefefda", "classic/1"
VERSION = 1  # Raise it to have stored faces checked again.
DIRECTIONS_FILE = Path(__file__).with_name("damage_directions.npz")  # Written by `make statistics`.


@dataclass(frozen=True)
class _Limit:
    """The highest cosine to any direction of damage, at two lengths of the vector. A shorter one never passes."""

    lengths: tuple[float, float]
    cosines: tuple[float, float]


@dataclass(frozen=True)
class _Limits:
    enrolment: _Limit
    door: _Limit


# By pipeline version. `python -m benchmarks.enrolment` measures what each refuses and what it lets through.
_LIMITS = {
    # SFace's vector is short for most damage, foreseen or not. The shortest clean face had 7.6, and a cosine of 0.22.
    SFACE: _Limits(_Limit((7, 9.5), (0.22, 0.35)), _Limit((6.5, 9), (0.24, 0.38))),
    # The shortest clean face had 14.3, and 1 in 200 a cosine over 0.27.
    BUFFALO_S: _Limits(_Limit((14, 18), (0.25, 0.33)), _Limit((13, 17), (0.28, 0.4))),
    CLASSIC: _Limits(_Limit((0, 1), (0.52, 0.52)), _Limit((0, 1), (0.56, 0.56))),
}


@dataclass(frozen=True)
class Recognisability:
    centre: Floats  # What clean faces have in common.
    directions: Floats  # Where each kind of damage moves a face.
    limits: _Limits

    def passes(self, vectors: Floats, *, for_enrolment: bool) -> Bools:
        limit = self.limits.enrolment if for_enrolment else self.limits.door
        lengths = np.sqrt(np.vecdot(vectors, vectors)) + 1e-9
        damage = (vectors @ self.directions.T / lengths[..., None] - self.directions @ self.centre).max(axis=-1)
        return np.asarray(damage < np.interp(lengths, limit.lengths, limit.cosines, left=-np.inf))


@cache
def check_for(pipeline_version: str) -> Recognisability | None:
    """The check for a pipeline, or None if no limits were measured for it."""
    if pipeline_version not in _LIMITS:
        return None
    with np.load(DIRECTIONS_FILE) as file:
        rows = file[pipeline_version.partition("/")[0]].astype(np.float32)
    return Recognisability(rows[0], rows[1:], _LIMITS[pipeline_version])
