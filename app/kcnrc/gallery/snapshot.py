"""A gallery at one revision: all that a decision needs, and never changed once made."""

from dataclasses import dataclass

from kcnrc.engine.matcher import Matcher, Recipe
from kcnrc.engine.thresholds import Census, Prior, threshold
from kcnrc.gallery.model import Model
from kcnrc.schemas.galleries import GallerySettings
from kcnrc.store.galleries import GalleryRow

REFIT_DRIFT = 0.15
_HIGHEST_VERIFY_RATE = 0.02


def settings_of(gallery: GalleryRow) -> GallerySettings:
    return GallerySettings.model_validate(gallery.settings)


def recipe_of(settings: GallerySettings) -> Recipe:
    return Recipe(method=settings.method)


@dataclass(frozen=True)
class Snapshot:
    revision: int
    model: Model
    matcher: Matcher | None  # None until a model has been fitted to some face.
    census: Census
    prior: Prior | None

    @property
    def changes_since_fit(self) -> int:
        return self.revision - self.model.revision

    @property
    def drift(self) -> float:
        """Faces added or removed since the fit, as a share of those that it saw."""
        return self.changes_since_fit / max(self.model.faces, 1)

    def threshold(self, settings: GallerySettings, rate: float | None = None) -> float | None:
        if settings.threshold is not None:
            return settings.threshold
        if not self.census.faces:
            return None
        staleness = min(self.drift / REFIT_DRIFT, 1)
        rate = rate or settings.false_accept_rate
        return threshold(rate, self.census, self.model.calibration, self.prior, staleness)

    def verify_threshold(self, settings: GallerySettings) -> float | None:
        """A stranger passes only if their best match is the one person claimed, one time in `people`."""
        budget = settings.false_accept_rate
        return self.threshold(settings, max(budget, min(budget * self.census.people**0.8, _HIGHEST_VERIFY_RATE)))
