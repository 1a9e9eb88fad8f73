"""A gallery's atoms. Adding or removing one costs the same however many there are."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kcnrc.matching.index import FEWEST_ATOMS, MOST_DIMENSIONS, Index, faiss_is_available
from kcnrc.methods.neighbourhood import batches, largest
from kcnrc.plumbing.arrays import Floats, Ints

REMOVED = -1  # In place of an owner.


@dataclass(frozen=True)
class Dictionary:
    """A view of the first `count` rows of buffers that later views share and extend.

    Only the newest view may be changed, by one thread at a time. Readers need no lock.
    """

    _atoms: Floats
    _owners: Ints
    _faces: Ints  # Their row ids, ascending.
    count: int
    removed: int = 0
    index: Index | None = None  # Rows that it does not cover yet are scanned.

    @classmethod
    def of(cls, atoms: Floats, owners: Ints, faces: Ints) -> Self:
        """Takes the arrays over. `atoms` may have spare rows at its end."""
        return cls(atoms, owners, faces, len(faces))._indexed()

    def __reduce__(self) -> tuple[Any, ...]:
        """Spare rows would take memory if they were sent, so they are made again on arrival."""
        return _with_room, (self.atoms, self.owners, self.faces, self.count, self.removed, self.index)

    @property
    def atoms(self) -> Floats:
        return self._atoms[: self.count]

    @property
    def owners(self) -> Ints:
        return self._owners[: self.count]

    @property
    def faces(self) -> Ints:
        return self._faces[: self.count]

    def extended(self, atoms: Floats, owners: Ints, faces: Ints) -> Self:
        return replace(
            self,
            _atoms=_appended(self._atoms, self.count, atoms),
            _owners=_appended(self._owners, self.count, owners),
            _faces=_appended(self._faces, self.count, faces),
            count=self.count + len(atoms),
        )._indexed()

    def without(self, faces: Ints) -> Self:
        """Wipes those atoms, from older views too."""
        rows = self.rows_of(faces)
        self._owners[rows] = REMOVED
        self._atoms[rows] = 0
        return replace(self, removed=self.removed + len(rows))

    def rows_of(self, faces: Ints) -> Ints:
        """The rows, in the dictionary, of those faces that are present."""
        rows = np.searchsorted(self.faces, faces)
        rows, faces = rows[rows < self.count], faces[rows < self.count]
        return np.asarray(rows[(self._faces[rows] == faces) & (self._owners[rows] != REMOVED)])

    def nearest(self, probes: Floats, count: int) -> Ints:
        """For each probe, the rows of the atoms with the largest cosine, in no order."""
        count = min(count, self.count - self.removed)
        if self.index is None:
            return self._scan(probes, count, first=0)
        shortlists = np.hstack([self.index.shortlist(probes, count), self._scan(probes, count, self.index.count)])
        cosines = np.array([self._atoms[rows] @ probe for rows, probe in zip(shortlists, probes, strict=True)])
        cosines[self._owners[shortlists] == REMOVED] = -2
        return np.take_along_axis(shortlists, largest(cosines, count), axis=1)

    def _scan(self, probes: Floats, count: int, first: int) -> Ints:
        found = []
        for batch in batches(len(probes), self.count - first):
            cosines = probes[batch] @ self.atoms[first:].T
            if self.removed:
                cosines[:, self.owners[first:] == REMOVED] = -2
            found.append(first + largest(cosines, count))
        return np.concatenate(found)

    def _indexed(self) -> Self:
        uncovered = self.atoms[self.index.count if self.index else 0 :]
        if len(uncovered) < FEWEST_ATOMS or uncovered.shape[1] > MOST_DIMENSIONS or not faiss_is_available():
            return self
        return replace(self, index=self.index.extended(uncovered) if self.index else Index.of(uncovered))


def _with_room(atoms: Floats, *rest: Any) -> Dictionary:
    return Dictionary(_appended(atoms[:0], 0, atoms), *rest)


def _appended(buffer: NDArray[Any], used: int, rows: NDArray[Any]) -> NDArray[Any]:
    end = used + len(rows)
    if end > len(buffer):
        held, buffer = buffer[:used], np.zeros((2 * end, *buffer.shape[1:]), buffer.dtype)
        buffer[:used] = held
    buffer[used:end] = rows
    return buffer
