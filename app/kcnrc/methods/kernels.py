"""Kernels between rows of unit length."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kcnrc.plumbing.arrays import Floats

KernelKind = Literal["gaussian", "linear", "polynomial"] | Callable[[Floats, Floats], Floats]


def unit_rows(rows: Floats) -> Floats:
    """Scales rows to unit length; a row of zeros stays as it is."""
    # Dividing by the largest entry first keeps the squares of huge and tiny numbers in range.
    largest = np.abs(rows).max(axis=-1, keepdims=True)
    scaled = rows / np.where(largest > 0, largest, 1)
    return np.asarray(scaled / np.maximum(np.sqrt(np.vecdot(scaled, scaled))[..., None], 1))


@dataclass(frozen=True)
class Kernel:
    """A kernel function. gaussian: exp(-|a - b|² / width). linear: a·b. polynomial: (1 + a·b) ** degree."""

    kind: KernelKind = "gaussian"
    width: float = 1.0
    degree: int = 2

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """Computes the kernel matrix: (..., i, features) and (..., j, features) to (..., i, j)."""
        if callable(self.kind):
            if a.ndim > 2:
                return np.stack([self(*pair) for pair in zip(a, b, strict=True)])
            return np.array(self.kind(a, b), dtype=a.dtype)
        products = a @ b.mT
        if self.kind == "linear":
            return products
        if self.kind == "polynomial":
            return (1 + products) ** self.degree
        products -= np.vecdot(a, a)[..., :, None] / 2
        products -= np.vecdot(b, b)[..., None, :] / 2
        products *= 2 / self.width
        return np.exp(np.minimum(products, 0, out=products), out=products)

    def with_itself(self, rows: Floats) -> Floats:
        """Computes k(a, a) for each row a."""
        if self.kind == "gaussian":
            return np.ones(rows.shape[:-1], rows.dtype)
        return self(rows[..., None, :], rows[..., None, :])[..., 0, 0]


LINEAR = Kernel("linear")
