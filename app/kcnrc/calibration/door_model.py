"""What one door has learned from its traffic, and its verdicts. Knows nothing of requests or storage."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kcnrc.calibration import policy
from kcnrc.calibration.gallery_state import GalleryState
from kcnrc.calibration.holdout import top_two
from kcnrc.calibration.model import runner_up_scale
from kcnrc.calibration.policy import DoorEvidence, Threshold
from kcnrc.calibration.tail import StrangerScores
from kcnrc.calibration.verdicts import Verdict, judge
from kcnrc.matching.matcher import LOWEST_SCORE, Matcher
from kcnrc.matching.traffic import SAME_STRANGER_COSINE, Traffic
from kcnrc.plumbing.arrays import Floats, Ints
from kcnrc.schemas.galleries import GallerySettings

MOST_REFERENCES = 256
_RECENT_STRANGERS = 32
_STEPS = np.unique(np.geomspace(1, MOST_REFERENCES, 36).round().astype(int))


def references_used(count: int) -> int:
    """How many of a door's samples count. It rises in steps of a sixth, so that the door is measured seldom."""
    return int(_STEPS[count >= _STEPS].max(initial=0))


@dataclass
class DoorModel:
    reference_embeddings: Floats = field(default_factory=lambda: np.empty((0, 0)))
    evidence: DoorEvidence = field(default_factory=DoorEvidence)
    # Outsiders choose these, so they can only lower scores. They are never stored.
    strangers: Floats = field(default_factory=lambda: np.empty((0, 0)))

    def measured(self, state: GalleryState, owners: Ints, vectors: Floats) -> Self:
        """With those faces as its references, one a person. To everyone else, each is a stranger at this camera."""
        if state.matcher is None or len(owners) < 2:
            return type(self)(strangers=self.strangers)
        # What a camera adds. The gallery's own threshold covers what all its faces have in common.
        atoms, count = state.matcher.space(vectors) - state.matcher.mean_atom, len(owners)
        likeness = float(np.sum(atoms.sum(axis=0) ** 2) - np.sum(atoms**2)) / (count * (count - 1))
        scores = top_two(*state.matcher.scores(vectors, Traffic(atoms, atoms[:0]), without=owners))
        scale = runner_up_scale(state.prior, state.model.recipe, state.size)
        found = StrangerScores.of(owners, scores, state.size.faces, scale)
        return replace(self, reference_embeddings=atoms, evidence=DoorEvidence(count, likeness, found))

    def threshold(self, state: GalleryState, settings: GallerySettings, *, verify: bool = False) -> Threshold:
        return policy.threshold(state.evidence(self.evidence), settings, "verify" if verify else "identify")

    def judge(
        self, state: GalleryState, settings: GallerySettings, frames: Floats, claimed: int | None = None
    ) -> Verdict:
        threshold = self.threshold(state, settings, verify=claimed is not None)
        if state.matcher is None:
            return Verdict("unknown", "empty_gallery", threshold=threshold.value)
        # A threshold that was set by hand is for plain scores.
        traffic = None if settings.threshold else self._traffic(state.matcher, threshold.door_margin)
        return replace(judge(state.matcher, frames, threshold.value, claimed, traffic), threshold=threshold.value)

    def sure_threshold(self, state: GalleryState, settings: GallerySettings, verdict: Verdict) -> float | None:
        """The threshold for identifying, if the verdict beats it: a claim alone must teach a door nothing."""
        threshold = self.threshold(state, settings).value
        return threshold if threshold and (verdict.score or 0) > threshold else None

    def is_stranger(self, state: GalleryState, settings: GallerySettings, verdict: Verdict) -> bool:
        """Someone who claims another's id is refused, but is no stranger."""
        if verdict.reason != "below_threshold":
            return False
        return not self.sure_threshold(state, settings, replace(verdict, score=max(verdict.ranking.values())))

    def someone_else(
        self, state: GalleryState, settings: GallerySettings, verdict: Verdict, claimed: int
    ) -> int | None:
        """Whom a failed verify shows instead, if an identify would have matched them."""
        (best, score), (_, second), *_ = [*verdict.ranking.items(), (claimed, LOWEST_SCORE), (claimed, LOWEST_SCORE)]
        if best == claimed or verdict.reason != "below_threshold" or score - second < policy.TOO_CLOSE:
            return None
        return best if self.sure_threshold(state, settings, replace(verdict, score=score)) else None

    def note_stranger(self, matcher: Matcher, vector: Floats) -> None:
        """Someone who tries again takes the place of their earlier try."""
        atom = self._traffic(matcher).centred(matcher.space(vector[None]))
        earlier = self._traffic(matcher).strangers.reshape(-1, atom.shape[1])
        others = earlier[earlier @ atom[0] < SAME_STRANGER_COSINE]
        self.strangers = np.vstack([others[1 - _RECENT_STRANGERS :], atom])

    def _traffic(self, matcher: Matcher, allowance: float = 0) -> Traffic:
        # A fit can change the length of atoms.
        length = matcher.dictionary.atoms.shape[1]
        reference_embeddings, strangers = (
            one if one.shape[1] == length else one[:0, :0] for one in (self.reference_embeddings, self.strangers)
        )
        return Traffic(reference_embeddings, strangers, allowance)
