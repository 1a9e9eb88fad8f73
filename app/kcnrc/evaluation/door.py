"""The open-set door protocol, through the service's own models, thresholds and verdicts.

A person with more than k photos enrols k of them, and the rest are genuine attempts. Every photo of
everyone else is a stranger's attempt. They all come to a new door in a random order. A refusal,
at enrolment or at the door, is a miss.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kcnrc.calibration.door_model import DoorModel, references_used
from kcnrc.calibration.gallery_state import GalleryState
from kcnrc.calibration.priors import Prior
from kcnrc.calibration.verdicts import Verdict
from kcnrc.errors import InvalidInput
from kcnrc.evaluation.faceset import FaceSet
from kcnrc.matching.matcher import Recipe
from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Bools, Floats, Ints
from kcnrc.schemas.galleries import GallerySettings

_FEWEST_STRANGERS = 0.25  # Of the people; a set in which everyone has many photos would otherwise have none.
UNRANKED = 10**6


@dataclass(frozen=True)
class Split:
    """Rows of a face set."""

    enrolled: Ints
    genuine: Ints
    strangers: Ints

    @classmethod
    def drawn(cls, faces: FaceSet, photos: int, seed: int, people: int | None = None) -> Self:
        groups = faces.shuffled_by_person(np.random.default_rng(seed))
        most = people or int(len(groups) * (1 - _FEWEST_STRANGERS))
        chosen = [rows for rows in groups if len(rows) > photos][:most]
        if not chosen:
            detail = f"The folder needs two people or more, and someone with more than {photos} photos."
            raise InvalidInput("bad_folder", detail)
        enrolled, genuine = (np.concatenate([rows[part] for rows in chosen]) for part in np.s_[:photos, photos:])
        return cls(enrolled, genuine, np.flatnonzero(~np.isin(faces.people, faces.people[enrolled])))


@dataclass(frozen=True)
class Attempts:
    """One entry an attempt."""

    rows: Ints
    best_person: Ints  # -1 if the photo was refused.
    best_score: Floats  # -inf if the photo was refused.
    own_rank: Ints  # From 1; UNRANKED for strangers and refusals.
    matched: Bools  # As anyone.

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))

    def only(self, keep: Bools) -> Self:
        return type(self)(*(array[keep] for array in vars(self).values()))

    @property
    def own_score(self) -> Floats:
        return np.where(self.own_rank == 1, self.best_score, -np.inf)

    @property
    def missed(self) -> Bools:
        return np.asarray(~self.matched | (self.own_rank > 1))


@dataclass(frozen=True)
class Outcome:
    photos: int
    splits: list[Split]
    people: float
    threshold: float | None
    genuine: Attempts
    strangers: Attempts
    cosine_genuine: Attempts
    cosine_strangers: Attempts


def enrolled_gallery(faces: FaceSet, rows: Ints, recipe: Recipe, prior: Prior | None) -> GalleryState:
    rows = np.sort(rows[faces.enrollable[rows]])
    return GalleryState.fitted(faces.vectors[rows], faces.people[rows], recipe, prior)


class SimulatedDoor:
    """A new door, which learns from its attempts as the service's do."""

    def __init__(self, gallery: GalleryState, rate: float) -> None:
        self.gallery, self.settings, self.model = gallery, GallerySettings(false_accept_rate=rate), DoorModel()
        self._reference_embeddings: dict[int, Floats] = {}

    @property
    def threshold(self) -> float | None:
        return self.model.threshold(self.gallery, self.settings).value

    def attempt(self, frames: Floats, claimed: int | None = None) -> Verdict:
        verdict = self.model.judge(self.gallery, self.settings, frames, claimed)
        if self.model.is_stranger(self.gallery, self.settings, verdict) and self.gallery.matcher:
            self.model.note_stranger(self.gallery.matcher, frames[0])
        elif verdict.person is not None and self.model.sure_threshold(self.gallery, self.settings, verdict):
            self._reference_embeddings.setdefault(verdict.person, frames[0])
            if references_used(len(self._reference_embeddings)) > max(self.model.evidence.people, 1):
                self.change_gallery(self.gallery)
        return verdict

    def change_gallery(self, gallery: GalleryState) -> None:
        owners = list(self._reference_embeddings)[: references_used(len(self._reference_embeddings))]
        vectors = np.array([self._reference_embeddings[owner] for owner in owners])
        self.gallery, self.model = gallery, self.model.measured(gallery, np.array(owners), vectors)


def at_the_door(faces: FaceSet, attempts: Ints, door: SimulatedDoor) -> Attempts:
    """`attempts` holds one row of the set for each, or several: its frames."""

    def entries() -> Iterator[tuple[int, int, float, int, bool]]:
        for frames in attempts.reshape(len(attempts), -1):
            usable = faces.vectors[frames[faces.usable[frames]]]
            if door.gallery.matcher is None or not len(usable):
                yield frames[0], -1, -np.inf, UNRANKED, False
                continue
            verdict = door.attempt(usable)
            ranked, person = list(verdict.ranking), faces.people[frames[0]]
            rank = ranked.index(person) + 1 if person in ranked else UNRANKED
            yield frames[0], ranked[0], verdict.ranking[ranked[0]], rank, verdict.decision == "match"

    return Attempts(*map(np.array, zip(*entries(), strict=True)))


def mixed_traffic(
    faces: FaceSet, genuine: Ints, strangers: Ints, door: SimulatedDoor, seed: int
) -> tuple[Attempts, Attempts]:
    """Both kinds of attempt, in a random order."""
    order = np.random.default_rng(seed).permutation(len(genuine) + len(strangers))
    attempts = at_the_door(faces, np.concatenate([genuine, strangers])[order], door)
    return attempts.only(order < len(genuine)), attempts.only(order >= len(genuine))


def by_best_photo(faces: FaceSet, rows: Ints, enrolled: Ints) -> Attempts:
    """What other servers do: the cosine to each person's closest photo. It has no threshold of its own."""
    enrolled = enrolled[np.argsort(faces.people[enrolled], kind="stable")]
    people, starts = np.unique(faces.people[enrolled], return_index=True)
    cosines = np.maximum.reduceat(unit_rows(faces.vectors[rows]) @ unit_rows(faces.vectors[enrolled]).T, starts, axis=1)
    own = np.where(people == faces.people[rows, None], cosines, -np.inf).max(axis=1, keepdims=True)
    usable = faces.usable[rows]
    return Attempts(
        rows,
        np.where(usable, people[cosines.argmax(axis=1)], -1),
        np.where(usable, cosines.max(axis=1), -np.inf),
        np.where(usable & np.isfinite(own[:, 0]), (cosines >= own).sum(axis=1), UNRANKED),
        np.zeros(len(rows), bool),
    )


def run(faces: FaceSet, photos: int, shuffles: int, recipe: Recipe, prior: Prior | None, rate: float) -> Outcome:
    splits = [Split.drawn(faces, photos, seed) for seed in range(shuffles)]
    doors = [SimulatedDoor(enrolled_gallery(faces, split.enrolled, recipe, prior), rate) for split in splits]
    genuine, strangers = zip(
        *(mixed_traffic(faces, split.genuine, split.strangers, doors[seed], seed) for seed, split in enumerate(splits)),
        strict=True,
    )
    justified = [door.threshold for door in doors if door.threshold is not None]
    return Outcome(
        photos,
        splits,
        float(np.mean([door.gallery.size.people for door in doors])),
        float(np.mean(justified)) if justified else None,
        Attempts.joined(genuine),
        Attempts.joined(strangers),
        Attempts.joined([by_best_photo(faces, split.genuine, split.enrolled) for split in splits]),
        Attempts.joined([by_best_photo(faces, split.strangers, split.enrolled) for split in splits]),
    )
