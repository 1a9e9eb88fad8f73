"""Finds whom an attempt's frames show, and whether they are live. It is slow, and holds no lock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kcnrc.calibration.door_model import DoorModel
from kcnrc.calibration.gallery_state import GalleryState, recipe_of, settings_of
from kcnrc.calibration.policy import tightened
from kcnrc.calibration.verdicts import Verdict
from kcnrc.doors.failures import share_of_budget
from kcnrc.doors.liveness import Liveness, LivenessCheck, is_enforced
from kcnrc.doors.memory import DoorMemory
from kcnrc.doors.sources import Attempt, Source
from kcnrc.gallery.features import Features
from kcnrc.gallery.models import Models
from kcnrc.gallery.probes import Reading, check_length
from kcnrc.plumbing.arrays import Floats
from kcnrc.schemas.galleries import GallerySettings

NOT_ENROLLED = 0  # No person has this row id.


@dataclass(frozen=True)
class Recognition:
    source: Source
    verdict: Verdict
    liveness: Liveness | None
    frame: Reading  # The one to show.
    features: str
    state: GalleryState
    door_model: DoorModel | None  # None for a comparison of two images, which concerns no enrolled person.
    claimed: int | None = None
    other_person: int | None = None  # Whom a failed claim shows instead.

    @property
    def is_spoof(self) -> bool:
        return self.liveness is not None and self.liveness.result == "spoof"


@dataclass(frozen=True)
class Recogniser:
    features: Features
    models: Models
    memory: DoorMemory
    liveness: LivenessCheck

    def recognise(
        self,
        source: Source,
        frames: list[Reading],
        claimed: int | None = None,
        *,
        budget_share: float = 1.0,
        earlier_liveness: Sequence[float] = (),
    ) -> Recognition:
        """A camera gives each look a share of the budget and the earlier looks' scores, so staying gains nothing."""
        gallery, door, settings = source.gallery, source.door, _settings_at(source)
        settings.false_accept_rate *= budget_share
        state = self.models.live(gallery).ready(gallery)
        model = self.memory.model(gallery, door, state)
        frames = self.judgeable(source, frames)
        verdict = _verdict(frames, state, model, settings, claimed)
        liveness = self.liveness.judge(gallery, door, frames, verdict, earlier_liveness)
        other = None if claimed is None else model.someone_else(state, settings, verdict, claimed)
        features = self.features.name(gallery)
        return Recognition(source, verdict, liveness, _best(frames), features, state, model, claimed, other)

    def judgeable(self, source: Source, frames: list[Reading]) -> list[Reading]:
        return self.liveness.judgeable(frames) if is_enforced(source.gallery, source.door) else frames

    def compare(self, source: Source, known_face: Floats, frame: Reading) -> Recognition:
        """Judges the frame against a gallery of that face alone, under the source's gallery's budget."""
        gallery, door, recipe = source.gallery, source.door, recipe_of(source.gallery)
        prior = self.models.prior(self.features.version(gallery), recipe)
        state = GalleryState.fitted(known_face[None], np.ones(1, np.int64), recipe, prior)
        frames = self.judgeable(source, [frame])
        verdict = replace(_verdict(frames, state, DoorModel(), _settings_at(source)), person=None, ranking={})
        liveness = self.liveness.judge(gallery, door, frames, verdict, ())
        return Recognition(source, verdict, liveness, frames[0], self.features.name(gallery), state, None)


def _settings_at(source: Source) -> GallerySettings:
    settings = settings_of(source.gallery)
    share = share_of_budget(source.door) if isinstance(source, Attempt) else 1
    return tightened(settings, share) if share < 1 else settings


def _verdict(
    frames: list[Reading], state: GalleryState, model: DoorModel, settings: GallerySettings, claimed: int | None = None
) -> Verdict:
    if not (vectors := [frame.vector for frame in frames if frame.vector is not None]):
        complaint, threshold = _best(frames).complaint, model.threshold(state, settings, verify=claimed is not None)
        return Verdict("no_face" if complaint == "no_face" else "low_quality", complaint, threshold=threshold.value)
    if state.matcher:
        check_length(vectors[0], len(state.matcher.space.centre))
    return model.judge(state, settings, np.array(vectors), claimed)


def _best(frames: list[Reading]) -> Reading:
    return max(frames, key=lambda frame: (frame.vector is not None, frame.sighting is not None))
