"""Does the false-accept budget hold? Each set is judged with statistics from the other sets alone."""

import sys
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from benchmarks.sets import altered_strangers, face_set, statistics_without
from devtools.alterations import ALTERATIONS
from kcnrc.calibration.holdout import best_scores
from kcnrc.calibration.priors import merged
from kcnrc.calibration.thresholds import GallerySize
from kcnrc.evaluation.door import Split, enrolled_gallery
from kcnrc.evaluation.faceset import FaceSet
from kcnrc.matching.matcher import Recipe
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
            thresholds = [gallery.threshold(GallerySettings(false_accept_rate=rate)) for rate in BUDGETS]
            for kind, source in ({"": faces} | altered).items():
                rows = rng.permutation(len(source.paths) if kind else split.strangers)[: 200 if people < 50 else 3000]
                scores = best_scores(gallery.matcher, source.vectors[rows])[1] * source.usable[rows]
                rates.setdefault(kind, []).append([np.mean(scores > threshold) for threshold in thresholds])
    return {kind: np.mean(values, axis=0) / BUDGETS for kind, values in rates.items()}


def mixed(lfw_people, ar_people):
    """AR's people join a gallery fitted to LFW's, and strangers come from AR's camera: before a refit, and after."""
    lfw, ar, recipe = face_set("sface", "lfw"), face_set("sface", "ar"), Recipe()
    offset, prior, rates = len(lfw.paths), merged(statistics_without("ar", "sface", recipe)), []
    parts = zip(vars(lfw).values(), vars(replace(ar, people=ar.people + offset)).values(), strict=True)
    both = FaceSet(*map(np.concatenate, parts))
    for seed in range(10):
        first, split = Split.drawn(lfw, 1, seed, lfw_people).enrolled, Split.drawn(ar, 1, seed, ar_people)
        later, fitted = split.enrolled + offset, enrolled_gallery(both, first, recipe, prior)
        grown = fitted.matcher.dictionary.extended(
            fitted.matcher.space(both.vectors[later]), both.people[later], later + len(first)
        )
        size = GallerySize.of(both.people[np.r_[first, later]])
        stale = replace(fitted, revision=len(later), size=size, matcher=replace(fitted.matcher, dictionary=grown))
        for gallery in (stale, enrolled_gallery(both, np.r_[first, later], recipe, prior)):
            scores = best_scores(gallery.matcher, ar.vectors[split.strangers])[1]
            rates += [np.mean(scores > gallery.threshold(GallerySettings(false_accept_rate=b))) / b for b in BUDGETS]
    return "{:.2f}/{:.2f} before the refit, {:.2f}/{:.2f} after".format(*np.reshape(rates, (-1, 4)).mean(axis=0))


def main(methods):
    print("Realised FPIR as a multiple of the budgets 0.01/0.001, by people x photos")
    for shape in ((20, 10), (300, 5), (300, 30), (300, 75), (830, 75)):
        print("sface kcnrc, {} of LFW and {} of AR:".format(*shape), mixed(*shape), flush=True)
    for features in ("sface", "classic"):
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
    main(sys.argv[1:] or ["kcnrc", "cnrc_klfda"])
