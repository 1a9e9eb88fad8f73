"""Takes a face's vector to its atom: unit length, centred, perhaps reduced by PCA, and unit length again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kcnrc.methods.kernels import unit_rows
from kcnrc.methods.neighbourhood import batches
from kcnrc.methods.pca import principal_axes
from kcnrc.plumbing.arrays import Floats

_MOST_PCA_FACES = 1500


@dataclass(frozen=True)
class Space:
    centre: Floats
    axes: Floats | None = None

    @classmethod
    def fitted(cls, vectors: Floats, people: int, dimensions: int | None = None) -> Self:
        total = sum(unit_rows(vectors[part]).sum(axis=0) for part in batches(*vectors.shape))
        # The full mean would turn a lone face into the zero vector, so it is trusted gradually.
        centre = np.asarray(total / len(vectors) * (people - 1) / (people + 10), np.float32)
        if dimensions is None:
            return cls(centre)
        sample = vectors[:: -(-len(vectors) // max(_MOST_PCA_FACES, 2 * dimensions))]
        return cls(centre, principal_axes(cls(centre)(sample), dimensions))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(arrays["centre"], arrays.get("axes"))

    def arrays(self) -> dict[str, Floats]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def __call__(self, vectors: Floats, spare_rows: int = 0) -> Floats:
        atoms = np.zeros(
            (len(vectors) + spare_rows, len(self.centre) if self.axes is None else self.axes.shape[1]), np.float32
        )
        for part in batches(*vectors.shape):
            centred = unit_rows(vectors[part]) - self.centre
            atoms[: len(vectors)][part] = unit_rows(centred if self.axes is None else centred @ self.axes)
        return atoms
