"""Shortlists neighbours among very many atoms, from 4-bit product codes that FAISS scans at memory speed.

Every atom's code is scanned, so no clustering can hide a face, whatever the vectors' structure.
"""

import logging
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from kcnrc.methods.neighbourhood import batches
from kcnrc.plumbing.arrays import Floats, Ints

log = logging.getLogger(__name__)
FEWEST_ATOMS = 20_000  # A full scan is as quick below this.
MOST_DIMENSIONS = 512  # FAISS sums a code's parts in 16 bits.
_NUMBERS_A_CODE = 3
_TRAINING_ATOMS = 4096
_SHORTEST_LIST, _ATOMS_AN_ENTRY = 512, 250  # More atoms crowd more true neighbours off a list of one length.


@dataclass(frozen=True)
class Index:
    """Covers a dictionary's first `count` rows. FAISS cannot add during a search, so it grows by new segments."""

    _trained: Any
    _segments: tuple[Any, ...] = ()
    count: int = 0

    @classmethod
    def of(cls, atoms: Floats) -> Self:
        sample = _padded(atoms[:: len(atoms) // _TRAINING_ATOMS + 1])
        trained = _faiss().IndexPQ(
            sample.shape[1], sample.shape[1] // _NUMBERS_A_CODE, 4, _faiss().METRIC_INNER_PRODUCT
        )
        trained.pq.cp.niter = 10
        trained.train(sample)
        return cls(trained).extended(atoms)

    def extended(self, atoms: Floats) -> Self:
        coded = _faiss().clone_index(self._trained)
        for part in batches(*atoms.shape):
            coded.add(_padded(atoms[part]))
        segment = _faiss().IndexPQFastScan(coded)
        segment.orig_codes = None  # A pointer into `coded`, which only FAISS's slow reference search reads.
        return replace(self, _segments=(*self._segments, segment), count=self.count + len(atoms))

    def shortlist(self, probes: Floats, at_least: int) -> Ints:
        _faiss()
        found, first = [], 0
        for segment in self._segments:
            length = max(_SHORTEST_LIST, 4 * at_least, segment.ntotal // _ATOMS_AN_ENTRY)
            found.append(first + segment.search(_padded(probes), length)[1])
            first += segment.ntotal
        return np.hstack(found)


@cache
def faiss_is_available() -> bool:
    try:
        _faiss()
    except ImportError as error:
        log.warning("Large galleries are scanned in full, which is slower, because FAISS cannot be loaded: %s", error)
        return False
    return True


def _faiss() -> Any:
    import faiss  # Only large galleries pay for loading it.

    faiss.omp_set_num_threads(1)  # A setting of the calling thread.
    return faiss


def _padded(rows: Floats) -> Floats:
    missing = -rows.shape[1] % _NUMBERS_A_CODE
    return np.ascontiguousarray(np.pad(rows, ((0, 0), (0, missing))) if missing else rows, np.float32)
