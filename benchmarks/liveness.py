"""What the liveness check stops, whom it refuses and what it costs, at real doors through HTTP."""

import os
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np

from devtools.faces import FACE_SETS, WEIGHTS, people_of
from devtools.server import Api, Server, checked

ATTACKS, SHUFFLES = ("print", "phone", "tablet"), 20
REFUSALS = {"spoof", "no_colour", "face_too_close", "face_at_edge"}
_door_numbers = count()


def new_door(server, **fields):
    """The door's own client, and a function that tries the door without teaching it."""
    door = checked(server.api.post("/v1/doors", json={"id": f"door-{next(_door_numbers)}", **fields}))["id"]
    key = checked(server.api.post("/v1/keys", json={"name": door, "role": "door", "door": door}))["key"]
    return Api(server.url, key), lambda *frames: checked(server.api.send_faces(f"/v1/identify?door={door}", frames))


def share(title, outcomes):
    print(f"{title}: {sum(outcomes)} of {len(outcomes)} ({np.mean(outcomes):.1%})", flush=True)


def hand_held(server):
    webcam, clips, prints = (people_of(FACE_SETS / name) for name in ("webcam", "clips", "prints"))
    for name, photos in webcam.items():
        server.api.enroll(name, *photos[:2], allow_lookalike=True)
    (door, _), (_, without) = new_door(server), new_door(server, liveness="off")
    live = [photos[2:] for photos in webcam.values()] + list(clips.values())
    single = [door.identify(frame)["reason"] in REFUSALS for frames in live for frame in frames]
    fives = [frames[start : start + 5] for frames in live for start in range(0, len(frames) - 4, 5)]
    share("Live frames refused", single)
    share("Live attempts of five frames refused", [door.identify(*frames)["reason"] in REFUSALS for frames in fives])
    held = [frame for frames in prints.values() for frame in frames]
    for title, judge in (("with liveness off", without), ("at a new door", new_door(server)[1])):
        share(f"Hand-held prints that match {title}", [judge(frame)["decision"] == "match" for frame in held])


def filling_the_frame(server):
    """Half of the people teach a door, and the other half and their pictures try it."""
    people = {name: {photo.stem: photo for photo in photos} for name, photos in people_of(FACE_SETS / "msu").items()}
    for name, photos in people.items():
        server.api.enroll(f"msu-{name}", photos["live"], allow_lookalike=True)

    def passed(judge, names):
        return Counter(
            kind for name in names for kind, photo in people[name].items() if judge(photo)["liveness"] == "live"
        )

    def report(title, counts, tries):
        kinds = ", ".join(f"{kind} {counts[kind] / tries:.0%}" for kind in ATTACKS)
        attacks = sum(counts[kind] for kind in ATTACKS) / len(ATTACKS) / tries
        print(f"MSU, {title}: attacks passed {attacks:.1%} ({kinds}); live refused {1 - counts['live'] / tries:.1%}")

    report("a new door", passed(new_door(server)[1], people), len(people))
    counts, half = Counter(), len(people) // 2
    for seed in range(SHUFFLES):
        names, (door, trial) = np.random.default_rng(seed).permutation(list(people)), new_door(server)
        for name in names[half:]:
            door.identify(people[name]["live"])
        counts += passed(trial, names[:half])
    report(f"a door that knows {len(people) - half} other people", counts, half * SHUFFLES)


def added_time(server):
    frames = [frame.read_bytes() for frames in people_of(FACE_SETS / "clips").values() for frame in frames]
    doors = {mode: new_door(server, liveness=mode)[0] for mode in ("off", "enforce")}
    times = {mode: [] for mode in doors}
    for frame in frames * 2:
        for mode, door in doors.items():
            start = time.perf_counter()
            door.identify(frame)
            times[mode].append(1000 * (time.perf_counter() - start))
    off, enforce = (np.median(one) for one in times.values())
    print(f"One core, median: {off:.1f} ms with liveness off, {enforce:.1f} ms enforced (+{enforce - off:.1f})")


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # The server inherits this.
    settings = {"models_dir": WEIGHTS, "failed_attempts_per_minute": 10**5}
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), **settings) as running:
        for part in (hand_held, filling_the_frame, added_time):
            part(running)
