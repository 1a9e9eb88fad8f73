"""What enrolment refuses and lets through: clean photos, someone else's photo, and damaged photos."""

import sys

import numpy as np

from benchmarks.sets import catalogue, damaged_portraits, development_half, face_set, statistics_without
from devtools.damage import FORESEEN, UNFORESEEN
from kcnrc.calibration.priors import merged
from kcnrc.evaluation import door
from kcnrc.gallery.likeness import likeness_for
from kcnrc.matching.matcher import Recipe

STRANGERS, BAD_PHOTOS, CLEAN_PEOPLE, TRIALS = 200, 20, 100, 3000


def reported(features, name):
    faces = face_set(features, name)
    return faces.only(~development_half(faces)) if name == "lfw" else faces


def second_photos(features, faces, stored_photos):
    """The shares of true second photos that are refused, and of someone else's that are accepted."""
    likeness, rng = likeness_for(catalogue.version(features)), np.random.default_rng(0)
    faces = faces.only(faces.enrollable)
    vectors, counts, outcomes = faces.vectors, np.bincount(faces.people), []
    for person in rng.choice(np.flatnonzero(counts > stored_photos), TRIALS):
        own, other = (
            rng.permutation(np.flatnonzero(faces.people == person)),
            rng.choice(np.flatnonzero(faces.people != person)),
        )
        stored = list(vectors[own[:stored_photos]])
        outcomes.append([likeness.belonging(stored, [vectors[row]])[0] for row in (own[-1], other)])
    true, wrong = np.mean(outcomes, axis=0)
    return f"{stored_photos} stored: true refused {1 - true:.1%}, wrong accepted {wrong:.1%}"


def admitted(features, kind):
    """Strangers of 200 with that damage who match one bad photo among 100 clean ones, for each photo offered."""
    lfw, bad = face_set(features, "lfw"), damaged_portraits(features, kind, BAD_PHOTOS + STRANGERS)
    if bad is None:
        return 0, np.zeros(BAD_PHOTOS)
    lfw = lfw.only(development_half(lfw))
    split = door.Split.drawn(lfw, 1, 0, CLEAN_PEOPLE)
    both, offset = bad.joined(lfw), len(bad.people)
    prior, counts = merged(statistics_without("lfw", features, Recipe())), np.zeros(BAD_PHOTOS)
    for photo in np.flatnonzero(bad.enrollable[:BAD_PHOTOS]):
        gallery = door.enrolled_gallery(both, np.r_[photo, offset + split.enrolled], Recipe(), prior)
        at_door = door.SimulatedDoor(gallery, 0.001)
        door.at_the_door(both, offset + split.genuine, at_door)  # A door is least cautious once it knows its camera.
        attempts = door.at_the_door(both, BAD_PHOTOS + np.arange(STRANGERS), at_door)
        counts[photo] = attempts.matched.sum()
    return bad.enrollable[:BAD_PHOTOS].sum(), counts


def main(features):
    for name in ("lfw", "webcam", "orl", "ar", "yaleb"):
        faces = reported(features, name)
        refused = f"refused at enrolment {1 - faces.enrollable.mean():.2%}, at the door {1 - faces.usable.mean():.2%}"
        print(
            f"{features} {name} ({len(faces.people)}): {refused};",
            *(second_photos(features, faces, n) for n in (1, 3)),
            sep="  ",
        )
    for title, kinds in (("Foreseen", FORESEEN), ("Unforeseen", UNFORESEEN)):
        print(f"{title} damage: photos enrolled of {BAD_PHOTOS}; strangers admitted of {STRANGERS}, mean and worst")
        for kind in kinds:
            enrolled, counts = admitted(features, kind)
            print(f"  {kind:28}{enrolled:3}{counts.mean():7.2f}{counts.max():4.0f}", flush=True)


if __name__ == "__main__":
    for features in sys.argv[1:] or ["sface", "classic"]:
        main(features)
