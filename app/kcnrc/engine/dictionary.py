"""A gallery's atoms. Adding or removing one costs the same however many there are."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kcnrc.arrays import Floats, Ints
from kcnrc.engine.neighbourhood import batches, largest

NOBODY = -1


@dataclass(frozen=True)
class Dictionary:
    """A view of the first `count` rows of buffers that later views share and extend.

    Only the newest view may be changed, by one thread at a time. Readers need no lock.
    """

    _atoms: Floats
    _owners: Ints
    _keys: Ints  # Ascending.
    count: int
    removed: int = 0

    @classmethod
    def of(cls, atoms: Floats, owners: Ints, keys: Ints) -> Self:
        """Takes the arrays over."""
        return cls(atoms, owners, keys, len(atoms))

    @property
    def atoms(self) -> Floats:
        return self._atoms[: self.count]

    @property
    def owners(self) -> Ints:
        return self._owners[: self.count]

    @property
    def keys(self) -> Ints:
        return self._keys[: self.count]

    def extended(self, atoms: Floats, owners: Ints, keys: Ints) -> Self:
        return replace(
            self,
            _atoms=_appended(self._atoms, self.count, atoms),
            _owners=_appended(self._owners, self.count, owners),
            _keys=_appended(self._keys, self.count, keys),
            count=self.count + len(atoms),
        )

    def without(self, keys: Ints) -> Self:
        """Wipes those atoms, from older views too."""
        rows = self.rows_of(keys)
        self._owners[rows] = NOBODY
        self._atoms[rows] = 0
        return replace(self, removed=self.removed + len(rows))

    def compacted_without(self, keys: Ints) -> Self:
        """A copy that never held those atoms."""
        rows = self.rows_of(keys)
        return self.of(np.delete(self.atoms, rows, axis=0), np.delete(self.owners, rows), np.delete(self.keys, rows))

    def rows_of(self, keys: Ints) -> Ints:
        """The rows of those keys that are present."""
        rows = np.searchsorted(self.keys, keys)
        rows, keys = rows[rows < self.count], keys[rows < self.count]
        return np.asarray(rows[(self._keys[rows] == keys) & (self._owners[rows] != NOBODY)])

    def nearest(self, probes: Floats, count: int) -> Ints:
        """For each probe, the rows of the atoms with the largest cosine, in no order."""
        count = min(count, self.count - self.removed)
        found = []
        for batch in batches(len(probes), self.count):
            cosines = probes[batch] @ self.atoms.T
            if self.removed:
                cosines[:, self.owners == NOBODY] = -2
            found.append(largest(cosines, count))
        return np.concatenate(found)


def _appended(buffer: NDArray[Any], used: int, rows: NDArray[Any]) -> NDArray[Any]:
    end = used + len(rows)
    if end > len(buffer):
        held, buffer = buffer[:used], np.zeros((2 * end, *buffer.shape[1:]), buffer.dtype)
        buffer[:used] = held
    buffer[used:end] = rows
    return buffer
