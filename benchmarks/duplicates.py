"""What people under two ids cost everyone else, and whether enrolment would have asked about a face that matches."""

import sys
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from benchmarks.sets import face_set, half, statistics_without
from kcnrc.calibration.policy import lookalike_threshold
from kcnrc.calibration.priors import merged
from kcnrc.evaluation.door import SimulatedDoor, Split, at_the_door, enrolled_gallery
from kcnrc.matching.matcher import Recipe
from kcnrc.methods.kernels import unit_rows

SIZES = {10: 40, 50: 12, 400: 4}  # People, and how many such galleries.
LIKENESSES = (None, 0.25, 0.35, 0.45, 0.7)  # None for their real second photos.
PRIOR = merged(statistics_without("lfw", "sface", Recipe()))


def with_duplicates(faces, split, count, likeness):
    """The set with a second photo of that many people under new ids, and the rows to enrol."""
    first = split.enrolled[faces.enrollable[split.enrolled]][:count]
    vectors = unit_rows(
        faces.vectors[[split.genuine[faces.people[split.genuine] == one][0] for one in faces.people[first]]]
    )
    if likeness:  # Moved towards a stranger, until their cosine to the first photo is that.
        own, strangers = unit_rows(faces.vectors[first]), split.strangers[faces.usable[split.strangers]]
        rest = unit_rows(faces.vectors[strangers[np.unique(faces.people[strangers], return_index=True)[1][-count:]]])
        rest = unit_rows(rest - own * np.vecdot(rest, own)[:, None])
        vectors = likeness * own + (1 - likeness**2) ** 0.5 * rest
    extra = replace(faces.only(np.isin(np.arange(len(faces.people)), first)), vectors=vectors, people=np.arange(count))
    return faces.joined(extra), np.r_[split.enrolled, len(faces.people) + np.arange(count)], faces.people[first]


def one_gallery(people, seed):
    """For no duplicates and for each likeness: the others' misses, strangers admitted at 1%, and pairs named."""
    faces = half(face_set("sface", "lfw"))
    split, count, found = Split.drawn(faces, 1, seed, people), people // 10, []
    cases = [with_duplicates(faces, split, count, likeness) for likeness in LIKENESSES]
    twice, strangers = cases[0][2], split.strangers[:400]
    for both, enrolled, _ in [(faces, split.enrolled, None), *cases]:
        gallery = enrolled_gallery(both, enrolled, Recipe(), PRIOR)
        others = split.genuine[~np.isin(faces.people[split.genuine], twice)]
        door, loose = SimulatedDoor(gallery, 0.001), SimulatedDoor(gallery, 0.01)
        missed = at_the_door(both, np.random.default_rng(seed).permutation(others), door).missed.mean()
        loose.model = door.model
        found.append(
            (missed, at_the_door(both, strangers, loose).matched.mean(), len(gallery.model.duplicates) / count)
        )
    return found


def unquestioned(people, seed):
    """Of a door's matches, how many enrolment would take under a new id; and the share of strangers that it refuses."""
    faces = half(face_set("sface", "lfw"))
    split = Split.drawn(faces, 1, seed, people)
    door = SimulatedDoor(gallery := enrolled_gallery(faces, split.enrolled, Recipe(), PRIOR), 0.001)
    matched = split.genuine[at_the_door(faces, split.genuine, door).matched]
    bound = lookalike_threshold(gallery.evidence(), door.settings)
    known, new = (
        gallery.matcher.scores(faces.vectors[rows])[1].max(axis=1) > bound for rows in (matched, split.strangers)
    )
    return (~known).sum(), len(matched), new.sum(), len(new)


def main(parts):
    face_set("sface", "lfw")
    for people, galleries in SIZES.items():
        if "duplicates" in parts:
            means = np.mean(Parallel(-1)(delayed(one_gallery)(people, seed) for seed in range(galleries)), axis=0)
            for name, row in zip(("none", "real", *LIKENESSES[1:]), means, strict=True):
                print(
                    "{} people, duplicates {}: missed {:.2%}, admitted {:.2%}, named {:.0%}".format(people, name, *row)
                )
        if "lookalikes" in parts:
            counts = np.sum(Parallel(-1)(delayed(unquestioned)(people, seed) for seed in range(galleries)), axis=0)
            print("{} people: {} of {} matches pass enrolment; {} of {} strangers do not".format(people, *counts))


if __name__ == "__main__":
    main(sys.argv[1:] or ["duplicates", "lookalikes"])
