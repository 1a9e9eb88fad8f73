"""Does the budget hold at a door that knows its camera? Each set is judged with the other sets' statistics."""

import sys

import numpy as np
from joblib import Parallel, delayed

from benchmarks.sets import altered_strangers, face_set, statistics_without
from devtools.alterations import ALTERATIONS
from kcnrc.calibration.priors import merged
from kcnrc.evaluation.door import SimulatedDoor, Split, at_the_door, enrolled_gallery
from kcnrc.matching.matcher import Recipe
from kcnrc.matching.traffic import Traffic
from kcnrc.schemas.galleries import GallerySettings

BUDGETS = (0.01, 0.001)
SHAPES = {  # People, and photos each.
    "lfw": [(1, 1), (10, 1), (100, 1), (830, 1), (1, 3), (10, 3), (100, 3), (295, 3)],
    "webcam": [(1, 1), (10, 1), (1, 3), (10, 3)],
    "orl": [(1, 1), (10, 1), (30, 1), (1, 5), (10, 5), (30, 5)],
    "ar": [(1, 1), (10, 1), (75, 1), (1, 13), (10, 3), (75, 3)],
    "yaleb": [(1, 1), (10, 1), (28, 1), (1, 20), (10, 20), (28, 3)],
}


def realised(features, method, name, people, photos):
    """FPIR over budget, by kind of stranger and by budget. A score over the threshold counts, even if ambiguous."""
    faces, recipe = face_set(features, name), Recipe(method=method)
    prior = merged(statistics_without(name, features, recipe))
    altered = {kind: altered_strangers(features, kind) for kind in ALTERATIONS if name == "lfw"}
    rates = {}
    for seed in range(100 if people == 1 else 40 if people < 50 else 5):
        split, rng = Split.drawn(faces, photos, seed, people), np.random.default_rng(seed)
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
        for kind in ALTERATIONS:
            altered_strangers(features, kind)
        for method in methods:
            for name, shapes in SHAPES.items():
                face_set(features, name)
                cells = Parallel(-1)(delayed(realised)(features, method, name, *shape) for shape in shapes)
                for kind in cells[0]:
                    row = (
                        "{}x{}: {:.2f}/{:.2f}".format(*s, *cell[kind]) for s, cell in zip(shapes, cells, strict=True)
                    )
                    print(f"{features} {method} {name} {kind}".ljust(31), *row, sep="  ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:2] or ["sface", "classic"], sys.argv[2:] or ["kcnrc", "cnrc_klfda"])
