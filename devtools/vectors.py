"""Synthetic face vectors, for sizes that real face sets do not reach."""

import numpy as np


class Population:
    """People around a shared mean and in 40 groups, with a falling spectrum and photos of varied quality.

    Cosines are near SFace's: about 0.08 between people (deviation 0.1), and 0.68 within one.
    """

    def __init__(self, seed: int = 0, dimensions: int = 128) -> None:
        self._rng = np.random.default_rng(seed)
        spectrum = np.linspace(1.3, 0.6, dimensions)
        self._spectrum = spectrum / np.linalg.norm(spectrum)
        self._mean = 0.33 * self._noise()
        self._groups = 0.35 * self._noise(40)

    def people(self, count: int) -> np.ndarray:
        return self._mean + self._groups[self._rng.integers(len(self._groups), size=count)] + self._noise(count)

    def photos(self, people: np.ndarray, each: int = 1) -> np.ndarray:
        """(people, each, dimensions)."""
        blur = self._rng.uniform(0.55, 0.95, (len(people), each, 1))
        return (people[:, None] + blur * self._noise(len(people), each)).astype(np.float32)

    def _noise(self, *shape: int) -> np.ndarray:
        return self._rng.standard_normal((*shape, len(self._spectrum))) * self._spectrum
