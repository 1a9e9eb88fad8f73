"""Scores probes against a gallery that keeps changing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from kcnrc.matching.dictionary import REMOVED, Dictionary
from kcnrc.matching.space import Space
from kcnrc.matching.traffic import Traffic
from kcnrc.methods.fisher import Projection, choose_landmarks, fit_projection
from kcnrc.methods.grouping import rows_of_some_people
from kcnrc.methods.kernels import LINEAR, Kernel
from kcnrc.methods.neighbourhood import batches, largest, represent
from kcnrc.methods.pruning import pruned
from kcnrc.methods.solver import Method, Representation
from kcnrc.plumbing.arrays import Floats, Ints
lazy from kcnrc.methods.whole import WholeDictionary

LOWEST_SCORE = -3.0
_MOST_EXACT_FACES, _NEIGHBOURS_BEYOND = 2000, 256
_MOST_AVERAGED_ATOMS = 4096
LANDMARKS, _MOST_COMPONENTS, _MOST_KLFDA_FACES = 256, 128, 20_000


@dataclass(frozen=True)
class Recipe:
    """Everything that scores depend on, apart from the faces."""

    method: Literal["kcnrc", "cnrc_klfda"] = "kcnrc"
    kernel_width: float = 1.0
    ridge: float = 0.01
    locality: float = 0.1
    residual: Literal["plain", "scaled"] = "plain"
    n_neighbors: int | None = 32
    pca_dimensions: int | None = None
    max_atoms_per_person: int | None = None

    @property
    def kernel(self) -> Kernel:
        return Kernel(width=self.kernel_width)

    def for_size(self, faces: int) -> Self:
        """Settled once a fit, so that held-out people are scored as later strangers will be."""
        too_many = self.n_neighbors is None and faces > _MOST_EXACT_FACES
        # With fewer faces than dimensions, PCA would only hide how little a probe resembles any of them.
        reduces = self.pca_dimensions is not None and faces > self.pca_dimensions
        return replace(
            self,
            n_neighbors=_NEIGHBOURS_BEYOND if too_many else self.n_neighbors,
            pca_dimensions=self.pca_dimensions if reduces else None,
        )


@dataclass(frozen=True)
class Matcher:
    recipe: Recipe
    space: Space
    dictionary: Dictionary
    projection: Projection | None = None

    @classmethod
    def fitted(
        cls, recipe: Recipe, vectors: Floats, owners: Ints, faces: Ints
    ) -> tuple[Self, dict[str, Floats | Ints]]:
        """Also returns what `restored` needs. Those arrays name faces by their row ids, and copy none."""
        space = Space.fitted(vectors, len(np.unique(owners)), recipe.pca_dimensions)
        atoms = _atoms_with_room(space, vectors)
        arrays: dict[str, Floats | Ints] = dict(space.arrays())
        if recipe.method == "cnrc_klfda":
            rows = rows_of_some_people(owners, _MOST_KLFDA_FACES, np.random.default_rng(0))
            landmarks = rows[choose_landmarks(len(rows), LANDMARKS)]
            components = min(max(len(np.unique(owners[rows])) - 1, 1), _MOST_COMPONENTS)
            fitted = fit_projection(recipe.kernel, atoms[rows], owners[rows], atoms[landmarks], components=components)
            arrays |= {"landmarks": faces[landmarks], "klfda": fitted.weights}
        if recipe.max_atoms_per_person:
            arrays["pruned"] = np.delete(faces, pruned(recipe.kernel, atoms, owners, recipe.max_atoms_per_person))
        return cls._assembled(recipe, arrays, atoms, owners.copy(), faces), arrays

    @classmethod
    def restored(
        cls, recipe: Recipe, arrays: dict[str, Floats | Ints], vectors: Floats, owners: Ints, faces: Ints
    ) -> Self | None:
        """None if the stored model no longer fits those faces."""
        if vectors.shape[1] != len(arrays["centre"]) or not np.isin(arrays.get("landmarks", []), faces).all():
            return None
        return cls._assembled(recipe, arrays, _atoms_with_room(Space.from_arrays(arrays), vectors), owners, faces)

    @classmethod
    def _assembled(cls, recipe: Recipe, arrays: dict[str, Any], atoms: Floats, owners: Ints, faces: Ints) -> Self:
        projection = None
        if "klfda" in arrays:
            projection = Projection(recipe.kernel, atoms[np.searchsorted(faces, arrays["landmarks"])], arrays["klfda"])
        if "pruned" in arrays:
            kept = np.flatnonzero(~np.isin(faces, arrays["pruned"]))
            atoms, owners, faces = atoms[kept], owners[kept], faces[kept]
        return cls(recipe, Space.from_arrays(arrays), Dictionary.of(atoms, owners, faces), projection)

    def scores(
        self, vectors: Floats, traffic: Traffic | None = None, without: Ints | None = None
    ) -> tuple[Ints, Floats]:
        """People near each probe, some more than once, and their scores; both (probes, entries).

        Scores are at most 1 and may be negative. `without` names a person for each probe to be scored without.
        """
        dictionary, probes = self.dictionary, self.space(vectors)
        probes = traffic.centred(probes) if traffic else probes
        scores: Floats
        if dictionary.count == dictionary.removed:
            owners, scores = np.full((len(probes), 1), REMOVED), np.zeros((len(probes), 1))
        elif self.recipe.n_neighbors is None:
            people, whole = self._whole
            owners, scores = np.tile(people, (len(probes), 1)), self._score(whole.represent(probes))
        else:
            rows = dictionary.nearest(probes, self.recipe.n_neighbors * (1 if without is None else 2))
            rows = rows if without is None else self._nearest_others(probes, rows, without)
            owners, scores = dictionary.owners[rows], np.empty(rows.shape)
            for part in batches(len(rows), rows.shape[1] * max(probes.shape[1], rows.shape[1])):
                found = represent(self._method, probes[part], dictionary.atoms, rows[part], owners[part])
                scores[part] = self._score(found)
                if traffic and len(traffic.strangers):  # A person is discounted as their most discounted atom is.
                    same_person = owners[part, :, None] == owners[part, None, :]
                    discounts = traffic.discount(probes[part], dictionary.atoms[rows[part]], self.mean_atom)
                    scores[part] -= (discounts[:, None] * same_person).max(axis=2)
        absent = (owners == REMOVED) if without is None else (owners == REMOVED) | (owners == without[:, None])
        return owners, np.where(absent, LOWEST_SCORE, scores)

    def _nearest_others(self, probes: Floats, rows: Ints, without: Ints) -> Ints:
        """A person's own atoms would explain the probe, and leave the others less than a stranger's would."""
        is_own = self.dictionary.owners[rows] == without[:, None]
        count = max(min(self.recipe.n_neighbors or 0, rows.shape[1] - int(is_own.sum(axis=1).max())), 1)
        cosines = np.where(is_own, -2, np.matvec(self.dictionary.atoms[rows], probes))
        return np.take_along_axis(rows, largest(cosines, count), axis=1)

    def cosines(self, vectors: Sequence[Floats], probe: Floats) -> Floats:
        atoms = self.space(np.array([*vectors, probe]))
        return np.asarray(atoms[:-1] @ atoms[-1])

    def ranking(self, vector: Floats, traffic: Traffic | None = None) -> dict[int, float]:
        """People's scores for one probe, best first."""
        (owners,), (scores,) = self.scores(vector[None], traffic)
        order = np.argsort(-scores, kind="stable")
        ranked = dict(zip(owners[order].tolist(), scores[order].tolist(), strict=True))
        ranked.pop(REMOVED, None)
        return ranked

    @cached_property
    def _method(self) -> Method:
        recipe = self.recipe
        return Method(LINEAR if self.projection else recipe.kernel, recipe.ridge, recipe.locality, self.projection)

    @cached_property
    def mean_atom(self) -> Floats:
        atoms = self.dictionary.atoms
        return np.asarray(atoms[:: len(atoms) // _MOST_AVERAGED_ATOMS + 1].mean(axis=0))

    @cached_property
    def _whole(self) -> tuple[Ints, WholeDictionary]:
        owners = self.dictionary.owners.copy()
        people, numbered = np.unique(owners[owners != REMOVED], return_inverse=True)
        return people, WholeDictionary(self._method, self.dictionary.atoms[owners != REMOVED], numbered)

    def _score(self, found: Representation) -> Floats:
        # A linear method explains a face as well by its opposite, which is no likeness.
        gain = np.where(found.coefficient_sum > 0, found.explained, 0).clip(1e-300, 1)
        if self.recipe.residual == "scaled":
            length = np.where(found.coefficient_sum > 0, found.coefficient_length, 0)
            return np.asarray(length / (length + np.sqrt(1 - gain) + 1e-12))
        # Against a lone atom, both are the cosine.
        if self.projection:
            return np.asarray(np.sqrt(gain))
        return np.asarray(1 + self.recipe.kernel_width / 4 * np.log(gain)).clip(min=LOWEST_SCORE)


def _atoms_with_room(space: Space, vectors: Floats) -> Floats:
    """Spare rows cost no memory until they are used, and save copying a large gallery at its next enrolment."""
    return space(vectors, spare_rows=len(vectors) // 2)
