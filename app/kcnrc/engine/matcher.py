"""Scores probes against a gallery that keeps changing."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from kcnrc.arrays import Floats, Ints
from kcnrc.engine.dictionary import NOBODY, Dictionary
from kcnrc.engine.kernels import Kernel, unit_rows
from kcnrc.engine.neighbourhood import Representation, batches, represent
from kcnrc.engine.solver import Method

LOWEST_SCORE = -3.0


@dataclass(frozen=True)
class Recipe:
    """Everything that scores depend on, apart from the faces."""

    method: Literal["kcnrc"] = "kcnrc"
    kernel_width: float = 1.0
    ridge: float = 0.01
    locality: float = 0.1
    residual: Literal["plain", "scaled"] = "plain"
    n_neighbors: int = 32


@dataclass(frozen=True)
class Space:
    """Takes a face's vector to its atom."""

    centre: Floats

    @classmethod
    def fitted(cls, vectors: Floats, people: int) -> Self:
        # The full mean would turn a lone face into the zero vector, so it is trusted gradually.
        total = sum(unit_rows(vectors[part]).sum(axis=0) for part in batches(*vectors.shape))
        return cls(np.asarray(total / len(vectors) * (people - 1) / (people + 10), np.float32))

    def __call__(self, vectors: Floats) -> Floats:
        atoms = np.empty(vectors.shape, np.float32)
        for part in batches(*vectors.shape):
            atoms[part] = unit_rows(unit_rows(vectors[part]) - self.centre)
        return atoms


@dataclass(frozen=True)
class Matcher:
    recipe: Recipe
    space: Space
    dictionary: Dictionary

    @classmethod
    def fitted(cls, recipe: Recipe, vectors: Floats, owners: Ints, keys: Ints) -> Self:
        space = Space.fitted(vectors, len(np.unique(owners)))
        return cls(recipe, space, Dictionary.of(space(vectors), owners, keys))

    def scores(self, vectors: Floats) -> tuple[Ints, Floats]:
        """The owners of each probe's neighbours and their scores, both (probes, neighbours).

        Scores are at most 1 and may be negative; replies show those as 0.
        """
        recipe, dictionary = self.recipe, self.dictionary
        method = Method(Kernel(width=recipe.kernel_width), recipe.ridge, recipe.locality)
        probes = self.space(vectors)
        rows = dictionary.nearest(probes, recipe.n_neighbors)
        owners = dictionary.owners[rows]
        scores = np.empty(rows.shape)
        for part in batches(len(rows), rows.shape[1] * probes.shape[1]):
            found = represent(method, probes[part], dictionary.atoms[rows[part]], owners[part])
            scores[part] = self._score(found)
        return owners, np.where(owners == NOBODY, LOWEST_SCORE, scores)

    def ranking(self, vector: Floats) -> dict[int, float]:
        """People's scores for one probe, best first."""
        (owners,), (scores,) = self.scores(vector[None])
        order = np.argsort(-scores, kind="stable")
        ranked = dict(zip(owners[order].tolist(), scores[order].tolist(), strict=True))
        ranked.pop(NOBODY, None)
        return ranked

    def _score(self, found: Representation) -> Floats:
        gain = found.explained.clip(1e-300, 1)
        if self.recipe.residual == "scaled":
            return np.asarray(found.coefficient_length / (found.coefficient_length + np.sqrt(1 - gain) + 1e-12))
        # Against a lone atom this is the cosine.
        return np.asarray(1 + self.recipe.kernel_width / 4 * np.log(gain)).clip(min=LOWEST_SCORE)
