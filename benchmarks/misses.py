"""Misses on LFW's door protocol: against OpenCV's recipe, with three frames, and through HTTP.

LFW is left out of the statistics behind every threshold here.
"""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from benchmarks.sets import catalogue, development_half, face_set, lfw_by_opencv, statistics_without
from devtools.faces import WEIGHTS
from devtools.server import Api, Server, checked
from kcnrc.calibration.policy import GallerySize
from kcnrc.calibration.priors import merged, statistics_key
from kcnrc.evaluation import door
from kcnrc.evaluation.rates import fnir_at_fpir
from kcnrc.evaluation.statistics import write_statistics
from kcnrc.matching.matcher import Recipe
from kcnrc.methods.grouping import rows_by_owner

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


def one_door(features, photos, seed, late_share=0.0):
    """`late_share` of the people were enrolled after the last fit, as at the end of a bulk enrolment."""
    faces, prior = face_set(features, "lfw"), merged(statistics_without("lfw", features, Recipe()))
    split = door.Split.drawn(faces, photos, seed)
    early, late = np.split(split.enrolled, [round(len(split.enrolled) * (1 - late_share))])
    gallery, late = door.enrolled_gallery(faces, early, Recipe(), prior), late[faces.enrollable[late]]
    grown = gallery.matcher.dictionary.extended(
        gallery.matcher.space(faces.vectors[late]), faces.people[late], late + 10**5
    )
    gallery = replace(gallery, size=GallerySize.of(grown.owners), matcher=replace(gallery.matcher, dictionary=grown))
    at_door = door.SimulatedDoor(gallery, 0.001)
    genuine, strangers = door.mixed_traffic(faces, split.genuine, split.strangers, at_door, seed)
    return genuine.missed.mean(), strangers.matched.mean(), at_door.threshold


def spread_over_shuffles(features):
    face_set(features, "lfw")  # Before several processes would each fill its cache.
    for title, photos, late_share in (("One photo", 1, 0), ("After a bulk enrolment", 1, 0.13), ("Three photos", 3, 0)):
        runs = np.array(
            Parallel(-1)(delayed(one_door)(features, photos, seed, late_share) for seed in range(2 * SHUFFLES))
        )
        print(f"{features}: {title}, {len(runs)} shuffles, mean (least to most):", end="")
        for name, form, values in zip(("FNIR", "FPIR", "threshold"), (".2%", ".3%", ".3f"), runs.T, strict=True):
            print(f" {name} {values.mean():{form}} ({values.min():{form}} to {values.max():{form}})", end="")
        print(flush=True)


def with_learning(shuffles):
    """Through HTTP. Everyone comes in turn, so that the gallery grows as it would over days."""
    total, rates = Counter(), []
    with serving() as server, ThreadPoolExecutor(3) as pool:
        for seed in range(shuffles):
            counts = one_learning_door(server, pool, seed)
            total.update(counts)
            rates.append(counts["missed"] / counts["late visits"])
    print(
        f"With learning, from the fourth visit: FNIR {np.mean(rates):.2%} ({min(rates):.2%} to {max(rates):.2%}),",
        end=" ",
    )
    print(f"FPIR {total['admitted'] / total['strangers']:.3%};", {name: int(count) for name, count in total.items()})


def one_learning_door(server, pool, seed):
    faces, counts, name = face_set("sface", "lfw"), Counter(), f"learn-{seed}"
    split = door.Split.drawn(faces, 1, seed)
    checked(server.api.post("/v1/galleries", json={"id": name, "learn": True}))
    # Liveness refuses a quarter of press photos.
    checked(server.api.post("/v1/doors", json={"id": name, "gallery": name, "liveness": "off"}))
    key = checked(server.api.post("/v1/keys", json={"name": name, "role": "door", "door": name}))["key"]
    with Api(server.url, gallery=name) as admin, Api(server.url, key) as at_door:

        def enrol(row):
            admin.send_faces("/v1/enroll", [faces.paths[row]], person_id=str(faces.people[row]))

        def who(rows):
            return np.array(list(pool.map(lambda row: at_door.who(faces.paths[row]), rows)))

        list(pool.map(enrol, split.enrolled))
        theirs = [split.genuine[own] for own in rows_by_owner(faces.people[split.genuine])]
        for visit in range(max(map(len, theirs))):
            rows = np.array([own[visit] for own in theirs if len(own) > visit])
            answers = who(rows)
            missed = answers != faces.people[rows].astype(str)
            counts["matched as someone else"] += (missed & np.char.isdigit(answers)).sum()
            if visit >= 3:
                counts.update({"late visits": len(rows), "missed": missed.sum()})
        counts.update({"strangers": len(split.strangers), "admitted": np.char.isdigit(who(split.strangers)).sum()})
        counts["learned"] = admin.get("/v1/events", params={"gallery": name, "type": "face.learned"}).json()["total"]
    return counts


def with_three_frames(title, keep):
    """Half of the people enrol one photo, so that the other half gives strangers with three photos."""
    faces, found = face_set("sface", "lfw").only(keep), {}
    for seed in range(4 * SHUFFLES):
        split = door.Split.drawn(faces, 1, seed, int((np.bincount(faces.people) > 1).sum()) // 2)
        gallery = door.enrolled_gallery(faces, split.enrolled, Recipe(), merged(STATISTICS))
        doors = {rate: door.SimulatedDoor(gallery, rate) for rate in (0.01, 0.001)}
        for one in doors.values():
            door.at_the_door(faces, split.genuine, one)
        for kind, rows in (("genuine", split.genuine), ("strangers", split.strangers)):
            triples = np.array([rows[own[:3]] for own in rows_by_owner(faces.people[rows]) if len(own) >= 3])
            mixed = np.column_stack([np.roll(triples[:, n], n) for n in range(3)])
            for frames, attempts in (("one frame", triples.ravel()), ("three", triples), ("three people", mixed)):
                for rate in (0.01, 0.001):
                    result = door.at_the_door(faces, attempts, doors[rate])
                    errors = result.missed if kind == "genuine" and frames != "three people" else result.matched
                    found.setdefault((rate, kind), {}).setdefault(frames, []).extend(errors)
    for (rate, kind), errors in sorted(found.items()):
        print(
            f"{title}, budget {rate}, {kind}, errors:", *(f"{name} {np.mean(one):.3%};" for name, one in errors.items())
        )


def through_http(shuffles):
    faces = face_set("sface", "lfw")
    with serving() as server:
        for photos in (1, 3):
            rates = np.mean([one_shuffle(server, faces, photos, seed) for seed in range(shuffles)], axis=0)
            print(
                "HTTP, {} enrolled, {} shuffles: FNIR {:.2%}, FPIR {:.3%}".format(photos, shuffles, *rates), flush=True
            )


@contextmanager
def serving():
    with tempfile.TemporaryDirectory() as folder:
        statistics = Path(folder) / "statistics.json"
        write_statistics({statistics_key(catalogue.version("sface"), Recipe()): STATISTICS}, statistics)
        with Server(
            Path(folder), models_dir=WEIGHTS, statistics_file=statistics, failed_attempts_per_minute=10**5
        ) as server:
            yield server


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
    elif sys.argv[1:2] == ["learn"]:
        with_learning(int(sys.argv[2]) if sys.argv[2:] else SHUFFLES)
    else:
        spread_over_shuffles("sface")
        spread_over_shuffles("buffalo_s")
        development = development_half(face_set("sface", "lfw"))
        for title, keep in (("All", np.ones_like(development)), ("Unseen half", ~development)):
            against_opencv(title, keep)
            with_three_frames(title, keep)
