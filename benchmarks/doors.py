"""Does the budget hold at a door, from its first attempt on, where some people were enrolled from its own camera?

Each camera is judged with the statistics of the other sets alone. Name parts to run only those.
"""

import sys

import numpy as np
from joblib import Parallel, delayed

from benchmarks.sets import at_most, face_set, half, small_grey_camera, statistics_without
from kcnrc.calibration.policy import share_of_look
from kcnrc.calibration.priors import merged
from kcnrc.evaluation.door import SimulatedDoor, Split, enrolled_gallery
from kcnrc.matching.matcher import Recipe
from kcnrc.methods.grouping import rows_by_owner
from kcnrc.schemas.galleries import GallerySettings

BUDGETS = (0.01, 0.001)
LOOKS = 25  # Five seconds before a camera.
MOST_ATTEMPTS = 500  # Of each kind, at each door.
# People with a photo from LFW; the door's camera; people enrolled from it.
AR = [(20, "ar", 10), (300, "ar", 5), (300, "ar", 30), (830, "ar", 30)]
OTHERS = [
    (300, "small ar", 5),
    (300, "small ar", 30),
    (300, "small lfw", 30),
    (300, "yaleb", 12),
    (300, "orl", 12),
    (300, "webcam", 5),
]


def camera_set(features, camera):
    return half(small_grey_camera(features, camera[6:]) if camera.startswith("small") else face_set(features, camera))


def mixed_gallery(features, shape, seed):
    """The gallery; LFW and the camera's faces as one set; and the splits of each."""
    badge_people, camera, camera_people = shape
    lfw, seen = face_set(features, "lfw"), camera_set(features, camera)
    split, both, offset = Split.drawn(seen, 1, seed, at_most(camera_people, seen)), lfw.joined(seen), len(lfw.paths)
    own_camera = np.isin(lfw.people, seen.people[split.enrolled]) if camera == "small lfw" else np.zeros(offset, bool)
    badges = Split.drawn(lfw, 1, seed, badge_people)
    enrolled = np.r_[badges.enrolled[~own_camera[badges.enrolled]], split.enrolled + offset]
    prior = merged(statistics_without(camera.removeprefix("small "), features, Recipe()))
    return enrolled_gallery(both, enrolled, Recipe(), prior), both, badges, split


def one_camera(features, shape, seed, shared=True):
    """As `one_door`, for whole visits. Each look has a new photo, which varies far more than a camera's frames."""
    (gallery, both, _, split), rng = mixed_gallery(features, shape, seed), np.random.default_rng(seed)
    offset, counts = len(face_set(features, "lfw").paths), np.zeros((len(BUDGETS), 4))
    rows = np.r_[split.genuine, split.strangers] + offset
    rows = rows[both.usable[rows]]
    visits = [rows[own] for own in rows_by_owner(both.people[rows])]
    for count, budget in zip(counts, BUDGETS, strict=True):
        door = SimulatedDoor(gallery, budget)
        for place in rng.permutation(len(visits)):
            frames, person = both.vectors[rng.choice(visits[place], LOOKS + 1)], both.people[visits[place][0]]
            for look in range(1, LOOKS + 1):
                settings = GallerySettings(false_accept_rate=budget * (share_of_look(look) if shared else 1))
                judged = frames[max(look - 4, 0) : look + 1]
                if (matched := door.model.judge(gallery, settings, judged).person) is not None:
                    break
            door.attempt(judged)
            is_enrolled = person in both.people[split.enrolled + offset]
            count += (0, 0, matched != person, 1) if is_enrolled else (matched is not None, 1, 0, 0)
    return counts


def one_door(features, shape, seed, traffic="mixed", frames=1, verify=False):
    """For each budget: strangers admitted, strangers, the camera's own people missed, and their attempts."""
    (gallery, both, badges, split), camera = mixed_gallery(features, shape, seed), shape[1]
    lfw, seen, rng = face_set(features, "lfw"), camera_set(features, camera), np.random.default_rng(seed)
    offset = len(lfw.paths)

    strangers, others = split.strangers, np.empty(0, int)
    if camera == "small lfw":  # The same people as in LFW, so those with a badge photo pass this camera too.
        has_badge = np.isin(seen.people[strangers], lfw.people[badges.enrolled])
        strangers, others = strangers[~has_badge], strangers[has_badge] + offset
    if traffic == "two sources":
        others = badges.genuine
    genuine = split.genuine[: 0 if traffic == "strangers" else None]

    def attempts(rows, kind):
        if frames > 1:
            rows = np.array(
                [
                    rng.permutation(rows[own])[:frames]
                    for own in rows_by_owner(both.people[rows]) * 3
                    if len(own) >= frames
                ]
            )
        return [(np.atleast_1d(one), kind) for one in rng.permutation(rows)[:MOST_ATTEMPTS]] if len(rows) else []

    queue = attempts(genuine + offset, "genuine") + attempts(strangers + offset, "stranger") + attempts(others, "other")
    claims, counts = both.people[split.enrolled + offset], np.zeros((len(BUDGETS), 4))
    for count, budget in zip(counts, BUDGETS, strict=True):
        door = SimulatedDoor(gallery, budget)
        for place in rng.permutation(len(queue)):
            rows, kind = queue[place]
            person, rows = both.people[rows[0]], rows[both.usable[rows]]
            claimed = (rng.choice(claims) if kind == "stranger" else person) if verify else None
            matched = door.attempt(both.vectors[rows], claimed).person if len(rows) else None
            count += {"stranger": (matched is not None, 1, 0, 0), "genuine": (0, 0, matched != person, 1)}.get(kind, 0)
    return counts


def table(title, shapes, features="sface", doors=10, simulate=one_door, **options):
    print(f"{title}: false accepts over the budget (their count), and own people missed; at 0.01, then 0.001")
    for shape in shapes:
        camera_set(features, shape[1])
        counts = np.array(Parallel(-1)(delayed(simulate)(features, shape, seed, **options) for seed in range(doors)))
        cells = [
            f"{admitted / strangers / budget:5.2f} ({admitted:2.0f}) {missed / max(genuine, 1):6.1%}"
            for (admitted, strangers, missed, genuine), budget in zip(counts.sum(axis=0), BUDGETS, strict=True)
        ]
        print("  {} + {} x {}".format(*shape).ljust(26), *cells, sep="   ", flush=True)


PARTS = {
    "identify": lambda: table("Identify", AR + OTHERS),
    "strangers": lambda: table("Strangers alone", AR, traffic="strangers"),
    "sources": lambda: table("LFW's people come as LFW shows them", AR[1:], traffic="two sources"),
    "verify": lambda: table("Verify", AR + OTHERS[:3], verify=True),
    "frames": lambda: table("Five frames", [*AR, OTHERS[1]], frames=5, doors=20),
    "visits": lambda: table("Whole visits", [AR[0], AR[2], OTHERS[1]], doors=20, simulate=one_camera),
    "unshared": lambda: table(
        "Visits, if each look had the whole budget", [AR[2]], doors=20, simulate=one_camera, shared=False
    ),
    "buffalo_s": lambda: table("buffalo_s", [*AR, *OTHERS[3:]], features="buffalo_s"),
    "classic": lambda: table("classic", [*AR[:3], OTHERS[4]], features="classic", doors=6),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
