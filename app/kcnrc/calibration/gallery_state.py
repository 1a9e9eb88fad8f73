"""A gallery at one revision: all that a decision needs, and never changed once made."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kcnrc.calibration.model import Model
from kcnrc.calibration.policy import DoorEvidence, Evidence, GallerySize
from kcnrc.calibration.priors import Prior, statistics_key
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.plumbing.arrays import Floats, Ints
from kcnrc.schemas.galleries import GallerySettings
from kcnrc.store.faces import Vectors
from kcnrc.store.galleries import GalleryRow

# With raw pixels, far atoms explain the lighting, so all take part.
_PIXELS_RECIPE = Recipe(kernel_width=5, ridge=0.001, residual="scaled", n_neighbors=None, pca_dimensions=300)


def settings_of(gallery: GalleryRow) -> GallerySettings:
    return GallerySettings.model_validate(gallery.settings)


def default_recipe(features: str | None) -> Recipe:
    return _PIXELS_RECIPE if features == "pixels" else Recipe()


def recipe_of(gallery: GalleryRow) -> Recipe:
    chosen = {name: value for name in vars(_PIXELS_RECIPE) if (value := gallery.settings.get(name)) is not None}
    return replace(default_recipe(gallery.features), **chosen)


def scores_alike(first: GalleryRow, second: GalleryRow) -> bool:
    """Whether a threshold that was set for one's method and parameters means the same for the other's."""
    return statistics_key("", recipe_of(first)) == statistics_key("", recipe_of(second))


@dataclass(frozen=True)
class GalleryState:
    revision: int
    model: Model
    matcher: Matcher | None  # None until a model has been fitted to some face.
    size: GallerySize
    prior: Prior | None

    @classmethod
    def fitted(cls, vectors: Floats, owners: Ints, recipe: Recipe, prior: Prior | None) -> Self:
        """Of faces that are stored nowhere."""
        size = GallerySize.of(owners)
        model, matcher = Model.fit(Vectors(np.arange(len(owners)), owners, vectors), size, recipe, prior)
        return cls(model.revision, model, matcher, size, prior)

    @property
    def changes_since_fit(self) -> int:
        return self.revision - self.model.revision

    @property
    def drift(self) -> float:
        """Faces added or removed since the fit, as a share of those that it saw."""
        return self.changes_since_fit / max(self.model.faces, 1)

    def evidence(self, door: DoorEvidence | None = None) -> Evidence:
        return Evidence(self.size, self.prior, self.model.held_out, self.model.supplied, door or DoorEvidence())
