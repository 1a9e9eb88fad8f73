"""The public face sets as vectors, cached, and priors that never saw the people reported on."""

import os
import pickle
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks import recipe as opencv
from devtools.alterations import ALTERATIONS
from devtools.damage import FORESEEN, UNFORESEEN, damaged, small_and_grey
from devtools.faces import FACE_SETS, WEIGHTS, is_development_person, lfw_portraits
from kcnrc.calibration.priors import SHIPPED, SetStatistics, read_statistics, statistics_key
from kcnrc.errors import InvalidInput
from kcnrc.evaluation.faceset import FaceSet, in_parallel
from kcnrc.evaluation.statistics import measure_set
from kcnrc.matching.matcher import Recipe
from kcnrc.vision.catalogue import Catalogue

CACHE = Path("results/cache")
catalogue = Catalogue(WEIGHTS)


def _cached(name, make):
    path = CACHE / f"{name.replace('/', '-')}.pickle"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


@cache
def face_set(features: str, name: str) -> FaceSet:
    return _cached(
        f"{catalogue.version(features)}-{name}",
        lambda: FaceSet.read(FACE_SETS / name, catalogue.pipeline(features), cropped=name == "yaleb"),
    )


def half(faces: FaceSet) -> FaceSet:
    """Constants are chosen with PEOPLE=development, and figures are reported on the other people."""
    return faces.only(development_half(faces) == (os.environ.get("PEOPLE") == "development"))


def at_most(people: int, faces: FaceSet) -> int:
    """So many that a quarter are left as strangers."""
    return min(people, len(np.unique(faces.people)) * 3 // 4)


def altered_strangers(features: str, alteration: str) -> FaceSet:
    """The people of LFW who have one photo, and so are never enrolled."""
    lfw = face_set(features, "lfw")
    singles = lfw.only(np.bincount(lfw.people)[lfw.people] == 1)
    return _cached(
        f"{catalogue.version(features)}-lfw-{alteration}",
        lambda: FaceSet.of(singles.paths, singles.people, catalogue.pipeline(features), alter=ALTERATIONS[alteration]),
    )


def small_grey_camera(features: str, name: str) -> FaceSet:
    """A set as a cheap infrared camera would show it. Of LFW, the people with three photos or more."""
    faces, scale = face_set(features, name), 0.55 if name == "lfw" else 0.65
    faces, alter = (
        faces.only(np.bincount(faces.people)[faces.people] >= 3),
        partial(damaged, damage=partial(small_and_grey, scale=scale)),
    )
    return _cached(
        f"{catalogue.version(features)}-{name}-small-grey",
        lambda: FaceSet.of(faces.paths, faces.people, catalogue.pipeline(features), alter=alter),
    )


def damaged_portraits(features: str, kind: str, count: int) -> FaceSet | None:
    """People from the half of LFW that no constant was chosen on. None if the door would judge none of them."""

    def read():
        photos, alter = lfw_portraits(development=False)[:count], partial(damaged, damage=(FORESEEN | UNFORESEEN)[kind])
        with suppress(InvalidInput):
            return FaceSet.of(photos, 10**5 + np.arange(count), catalogue.pipeline(features), alter=alter)

    return _cached(f"{catalogue.version(features)}-damaged-{kind}", read)


def lfw_by_opencv() -> FaceSet:
    lfw = face_set("sface", "lfw")
    found = _cached(
        "opencv-lfw", lambda: in_parallel(lambda path: opencv.embed(path.read_bytes()), lfw.paths, "OpenCV")
    )
    usable = np.array([vector is not None for vector in found])
    vectors = np.array([np.zeros(128, np.float32) if vector is None else vector for vector in found])
    return replace(lfw, vectors=vectors, usable=usable, enrollable=usable)


def development_half(lfw: FaceSet) -> np.ndarray:
    """The people on whom alignment and the constants were chosen."""
    return np.array([is_development_person(path.parent.name) for path in lfw.paths])


def statistics_without(name: str, features: str, recipe: Recipe) -> dict[str, SetStatistics]:
    sets = read_statistics(SHIPPED)[statistics_key(catalogue.version(features), recipe)]
    others = {other: figures for other, figures in sets.items() if other != name}
    if name != "lfw":
        return others
    # No other set fills a large gallery, so its development half stands in.
    lfw = face_set(features, name)
    key = f"{catalogue.version(features)}-{recipe.method}-development"
    return {"lfw": _cached(key, lambda: measure_set(lfw.only(development_half(lfw)), recipe))} | others
