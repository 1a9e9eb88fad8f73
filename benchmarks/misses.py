"""Misses on LFW's door protocol: against OpenCV's recipe, with three frames, and through HTTP.

LFW is left out of the statistics behind every threshold here.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.sets import catalogue, development_half, face_set, lfw_by_opencv, statistics_without
from devtools.faces import WEIGHTS
from devtools.server import Api, Server, checked
from kcnrc.calibration.priors import merged, statistics_key
from kcnrc.evaluation import door
from kcnrc.evaluation.rates import fnir_at_fpir
from kcnrc.evaluation.statistics import write_statistics
from kcnrc.matching.matcher import Recipe
from kcnrc.methods.grouping import rows_by_owner
from kcnrc.schemas.galleries import GallerySettings

SHUFFLES = 5
STATISTICS = statistics_without("lfw", "sface", Recipe())


def against_opencv(title, keep):
    ours, theirs = face_set("sface", "lfw").only(keep), lfw_by_opencv().only(keep)
    for photos in (1, 3):
        outcome = door.run(ours, photos, SHUFFLES, Recipe(), merged(STATISTICS), 0.001)
        genuine, strangers = (
            door.Attempts.joined(
                [door.by_best_photo(theirs, getattr(one, part), one.enrolled) for one in outcome.splits]
            )
            for part in ("genuine", "strangers")
        )
        print(f"{title}, {photos} enrolled, {outcome.people:.0f} people: at the default budget", end=" ")
        print(f"FNIR {outcome.genuine.missed.mean():.2%}, FPIR {outcome.strangers.matched.mean():.3%}")
        for fpir in (0.01, 0.003, 0.001):
            mine = fnir_at_fpir(outcome.genuine.own_score, outcome.strangers.best_score, fpir)
            baseline = fnir_at_fpir(genuine.own_score, strangers.best_score, fpir)
            print(f"  FNIR at FPIR {fpir:.1%}: {mine:.2%} against OpenCV's {baseline:.2%} ({mine / baseline:.2f}x)")


def with_three_frames(title, keep):
    """Half of the people enrol one photo, so that the other half gives strangers with three photos."""
    faces, found = face_set("sface", "lfw").only(keep), {}
    for seed in range(4 * SHUFFLES):
        split = door.Split.drawn(faces, 1, seed, int((np.bincount(faces.people) > 1).sum()) // 2)
        gallery = door.enrolled_gallery(faces, split.enrolled, Recipe(), merged(STATISTICS))
        for kind, rows in (("genuine", split.genuine), ("strangers", split.strangers)):
            triples = np.array([rows[own[:3]] for own in rows_by_owner(faces.people[rows]) if len(own) >= 3])
            mixed = np.column_stack([np.roll(triples[:, n], n) for n in range(3)])
            for frames, attempts in (("one frame", triples.ravel()), ("three", triples), ("three people", mixed)):
                for rate in (0.01, 0.001):
                    threshold = gallery.threshold(GallerySettings(false_accept_rate=rate))
                    result = door.at_the_door(faces, attempts, gallery, threshold)
                    errors = result.missed if kind == "genuine" and frames != "three people" else result.matched
                    found.setdefault((rate, kind), {}).setdefault(frames, []).extend(errors)
    for (rate, kind), errors in sorted(found.items()):
        print(
            f"{title}, budget {rate}, {kind}, errors:", *(f"{name} {np.mean(one):.3%};" for name, one in errors.items())
        )


def through_http(shuffles):
    faces = face_set("sface", "lfw")
    with tempfile.TemporaryDirectory() as folder:
        statistics = Path(folder) / "statistics.json"
        write_statistics({statistics_key(catalogue.version("sface"), Recipe()): STATISTICS}, statistics)
        with Server(Path(folder), models_dir=WEIGHTS, statistics_file=statistics) as server:
            for photos in (1, 3):
                rates = np.mean([one_shuffle(server, faces, photos, seed) for seed in range(shuffles)], axis=0)
                print(
                    "HTTP, {} enrolled, {} shuffles: FNIR {:.2%}, FPIR {:.3%}".format(photos, shuffles, *rates),
                    flush=True,
                )


def one_shuffle(server, faces, photos, seed):
    split = door.Split.drawn(faces, photos, seed)
    gallery = checked(server.api.post("/v1/galleries", json={"id": f"k{photos}-{seed}"}))["id"]
    with Api(server.url, gallery=gallery) as api, ThreadPoolExecutor(4) as pool:
        for rows in split.enrolled.reshape(-1, photos):  # A refused enrolment shows up as misses.
            api.send_faces("/v1/enroll", [faces.paths[row] for row in rows], person_id=str(faces.people[rows[0]]))
        genuine, strangers = (
            np.array(list(pool.map(lambda row: api.who(faces.paths[row]), rows)))
            for rows in (split.genuine, split.strangers)
        )
    return np.mean(genuine != faces.people[split.genuine].astype(str)), np.mean(np.char.isdigit(strangers))


if __name__ == "__main__":
    if sys.argv[1:2] == ["http"]:
        through_http(int(sys.argv[2]) if sys.argv[2:] else SHUFFLES)
    else:
        development = development_half(face_set("sface", "lfw"))
        for title, keep in (("All", np.ones_like(development)), ("Unseen half", ~development)):
            against_opencv(title, keep)
            with_three_frames(title, keep)
