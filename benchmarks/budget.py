"""Does the budget hold at a door that knows its camera? Each set is judged with the other sets' statistics."""

import sys

import numpy as np
from joblib import Parallel, delayed

from benchmarks.sets import altered_strangers, at_most, face_set, half, statistics_without
from devtools.alterations import ALTERATIONS
from kcnrc.calibration.priors import merged
from kcnrc.evaluation.door import SimulatedDoor, Split, at_the_door, enrolled_gallery
from kcnrc.matching.matcher import Recipe
from kcnrc.matching.traffic import Traffic
from kcnrc.schemas.galleries import GallerySettings

BUDGETS = (0.01, 0.001)
SHAPES = {  # People, and photos each.
    "lfw": [(1, 1), (10, 1), (30, 1), (100, 1), (400, 1), (1, 3), (10, 3), (140, 3)],
    "webcam": [(1, 1), (5, 1), (1, 3), (5, 3)],
    "orl": [(1, 1), (12, 1), (1, 5), (12, 5)],
    "ar": [(1, 1), (10, 1), (36, 1), (1, 13), (10, 3), (36, 3)],
    "yaleb": [(1, 1), (12, 1), (1, 20), (12, 3), (12, 20)],
}


def realised(features, method, alterations, name, people, photos):
    """FPIR over budget, by kind of stranger and by budget. A score over the threshold counts, even if ambiguous."""
    faces, recipe = half(face_set(features, name)), Recipe(method=method)
    prior = merged(statistics_without(name, features, recipe))
    altered = {kind: half(altered_strangers(features, kind)) for kind in alterations if name == "lfw"}
    rates = {}
    for seed in range(60 if people == 1 else 30 if people < 50 else 8):
        split, rng = Split.drawn(faces, photos, seed, at_most(people, faces)), np.random.default_rng(seed)
        gallery = enrolled_gallery(faces, split.enrolled, recipe, prior)
        if gallery.matcher:
            door = SimulatedDoor(gallery, BUDGETS[0])
            at_the_door(faces, rng.permutation(split.genuine)[: min(4 * people, 300)], door)
            settings = [GallerySettings(false_accept_rate=rate) for rate in BUDGETS]
            thresholds = [door.model.threshold(gallery, one).value for one in settings]
            traffic = Traffic(door.model.reference_embeddings, door.model.strangers[:0])
            for kind, source in ({"": faces} | altered).items():
                rows = rng.permutation(len(source.paths) if kind else split.strangers)[: 200 if people < 50 else 3000]
                scores = gallery.matcher.scores(source.vectors[rows], traffic)[1].max(axis=1) * source.usable[rows]
                rates.setdefault(kind, []).append([np.mean(scores > threshold) for threshold in thresholds])
    return {kind: np.mean(values, axis=0) / BUDGETS for kind, values in rates.items()}


def main(kinds, methods):
    print("Realised FPIR as a multiple of the budgets 0.01/0.001, by people x photos")
    for features in kinds:
        alterations = ALTERATIONS if features == "sface" and "plain" not in sys.argv else []
        for kind in alterations:
            altered_strangers(features, kind)
        for method in methods:
            for name, shapes in SHAPES.items():
                face_set(features, name)
                cells = Parallel(-1)(delayed(realised)(features, method, alterations, name, *shape) for shape in shapes)
                for kind in cells[0]:
                    row = (
                        "{}x{}: {:.2f}/{:.2f}".format(*s, *cell[kind]) for s, cell in zip(shapes, cells, strict=True)
                    )
                    print(f"{features} {method} {name} {kind}".ljust(31), *row, sep="  ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:2] or ["sface", "buffalo_s", "classic"], sys.argv[2:3] or ["kcnrc", "cnrc_klfda"])
