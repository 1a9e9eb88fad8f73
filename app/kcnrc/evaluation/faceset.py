"""A folder of photos, passed once through the service's own pipeline."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from kcnrc.errors import InvalidInput, TooLarge
from kcnrc.gallery.probes import face_complaint, is_recognisable, read_for_door
from kcnrc.plumbing.arrays import Bools, Floats, Ints
from kcnrc.plumbing.cpu import usable_cores
from kcnrc.plumbing.folders import photos_by_person
from kcnrc.plumbing.progress import with_progress
from kcnrc.vision.decode import Picture
from kcnrc.vision.pipeline import LEAST_RIVAL, Pipeline


def in_parallel[T, R](work: Callable[[T], R], items: Sequence[T], description: str) -> list[R]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(with_progress(pool.map(work, items), len(items), description))


@dataclass(frozen=True)
class FaceSet:
    paths: list[Path]
    people: Ints  # Numbered from 0.
    vectors: Floats  # Zeros where the door would refuse the photo.
    usable: Bools  # At the door.
    enrollable: Bools

    @classmethod
    def read(cls, folder: Path, pipeline: Pipeline, *, cropped: bool = False) -> Self:
        names, paths = zip(*photos_by_person(folder), strict=True)
        return cls.of(list(paths), np.unique(names, return_inverse=True)[1], pipeline, cropped=cropped)

    @classmethod
    def of(
        cls,
        paths: list[Path],
        people: Ints,
        pipeline: Pipeline,
        *,
        cropped: bool = False,
        alter: Callable[[bytes], bytes] = bytes,
    ) -> Self:
        folder = paths[0].parent.parent

        def read_one(path: Path) -> tuple[Floats | None, bool]:
            try:
                sighting = pipeline.look(Picture(alter(path.read_bytes())), cropped=cropped, rivals_from=LEAST_RIVAL)
            except InvalidInput, TooLarge:
                return None, False
            vector = read_for_door(sighting, pipeline).vector
            if sighting is None or vector is None or face_complaint(sighting, for_enrolment=True):
                return vector, False
            return vector, is_recognisable(sighting.face, vector, pipeline, for_enrolment=True)

        vectors, enrollable = zip(*in_parallel(read_one, paths, f"Reading {folder.name}"), strict=True)
        blank = next((np.zeros_like(vector) for vector in vectors if vector is not None), None)
        if blank is None:
            raise InvalidInput("bad_folder", f"No photo in {folder} shows a usable face.")
        return cls(
            paths,
            people,
            np.array([blank if vector is None else vector for vector in vectors]),
            np.array([vector is not None for vector in vectors]),
            np.array(enrollable),
        )

    def joined(self, other: Self) -> Self:
        """The other's people are numbered after these."""
        return type(self)(
            self.paths + other.paths,
            np.concatenate([self.people, other.people + self.people.max(initial=-1) + 1]),
            np.concatenate([self.vectors, other.vectors]),
            np.concatenate([self.usable, other.usable]),
            np.concatenate([self.enrollable, other.enrollable]),
        )

    def only(self, keep: Bools) -> Self:
        paths = [path for path, kept in zip(self.paths, keep, strict=True) if kept]
        return type(self)(paths, self.people[keep], self.vectors[keep], self.usable[keep], self.enrollable[keep])

    def shuffled_by_person(self, rng: np.random.Generator) -> list[Ints]:
        """Each person's rows in a random order; the people too."""
        order = rng.permutation(len(self.people))
        place = rng.permutation(self.people.max() + 1)[self.people[order]]
        by_person = np.argsort(place, kind="stable")
        return np.split(order[by_person], np.flatnonzero(np.diff(place[by_person])) + 1)
