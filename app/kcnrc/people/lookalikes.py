"""Finds whom a new face would be taken for, without holding the write lock that every match needs."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from kcnrc.calibration.gallery_state import GalleryState, settings_of
from kcnrc.calibration.policy import TOO_CLOSE, lookalike_threshold
from kcnrc.gallery.probes import check_length
from kcnrc.plumbing.arrays import Floats
from kcnrc.store import faces
from kcnrc.store.cipher import Cipher
from kcnrc.store.galleries import GalleryRow

_NEAR = 0.15  # In cosine under the threshold. A person's score can exceed their best face's cosine.


@dataclass(frozen=True)
class Search:
    state: GalleryState
    person: int
    vectors: dict[bytes, Floats]  # By photo.
    threshold: float | None
    lookalikes: dict[bytes, int]  # For each photo that would match someone else, or be too close to them.

    @classmethod
    def of(
        cls, state: GalleryState, gallery: GalleryRow, person: int, vectors: dict[bytes, Floats], *, wanted: bool
    ) -> Self:
        """Unless `wanted`, it only checks that the vectors fit the gallery."""
        threshold, lookalikes = lookalike_threshold(state.evidence(), settings_of(gallery)) if wanted else None, {}
        for photo, vector in vectors.items():
            if state.matcher:
                check_length(vector, len(state.matcher.space.centre))
            if state.matcher and threshold:
                ranking = state.matcher.ranking(vector)
                least = max(threshold, ranking.pop(person, 0.0) - TOO_CLOSE)
                if rivals := [other for other, score in ranking.items() if score > least]:
                    lookalikes[photo] = rivals[0]
        return cls(state, person, vectors, threshold, lookalikes)

    def still_holds(self, connection: Connection, cipher: Cipher, gallery: GalleryRow, person: int) -> bool:
        """Whether no change since can alter it. Ask within the write, so that no face gets two ids."""
        if person != self.person:
            return False
        if gallery.revision == self.state.revision:
            return True
        matcher = self.state.matcher
        changes = faces.changes_since(connection, cipher, gallery.row_id, self.state.revision)
        if matcher is None or self.threshold is None or len(changes) != gallery.revision - self.state.revision:
            return False
        if any(change.person in (person, *self.lookalikes.values()) for change in changes):
            return False
        added = [change.vector for change in changes if change.vector is not None]
        return not added or all(
            len(added[0]) == len(vector) and matcher.cosines(added, vector).max() < self.threshold - _NEAR
            for vector in self.vectors.values()
        )
