"""Represents probes by all atoms at once, as the paper does."""

import numpy as np

from kcnrc.methods.exact import ExactSolver, People
from kcnrc.methods.solver import Method, Representation, squared_distances
from kcnrc.plumbing.arrays import Floats, Ints


class WholeDictionary:
    def __init__(self, method: Method, atoms: Floats, owners: Ints) -> None:
        """Prepares the exact solver. `owners` are numbered from 0."""
        self._method, self._atoms = method, atoms.astype(np.float64, copy=False)
        gram = method.kernel(self._atoms, self._atoms)
        self._atoms_own = np.diagonal(gram).copy()
        self._projected = method.metric(self._atoms) if method.metric else None
        self._people = People(gram, owners)
        # KLFDA's distances are scaled to the same mean.
        mean_distance = np.asarray(2 * (self._atoms_own.mean() - gram.mean()))
        self.solver = ExactSolver(gram, float(method.diagonal(mean_distance)))

    def system(self, probes: Floats) -> tuple[Floats, Floats]:
        """Builds the right-hand side b and the diagonal λ + σg, both (probes, atoms)."""
        method = self._method
        probes = probes.astype(np.float64, copy=False)
        similarities = method.kernel(probes, self._atoms)
        if method.metric and self._projected is not None:
            mine, theirs = method.metric(probes), self._projected
            distances = squared_distances(np.vecdot(mine, mine), mine @ theirs.T, np.vecdot(theirs, theirs))
        else:
            distances = squared_distances(method.kernel.with_itself(probes), similarities, self._atoms_own)
        return similarities, method.diagonal(distances)

    def represent(self, probes: Floats) -> Representation:
        similarities, diagonal = self.system(probes)
        return self._people.represent(similarities, self.solver.solve(similarities, diagonal))
