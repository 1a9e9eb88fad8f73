"""From a thousand faces to a million. The faces are synthetic vectors, ten a person."""

import tempfile
import time
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from sqlalchemy import insert

from benchmarks.load import prepared, send
from benchmarks.photos import ours, soak
from benchmarks.refits import NEWCOMER, tails
from devtools.faces import FACE_SETS, WEIGHTS
from devtools.server import ADMIN_KEY, Server, checked, memory_mb
from devtools.vectors import Population
from kcnrc.calibration.gallery_state import settings_of
from kcnrc.calibration.policy import threshold as threshold_policy
from kcnrc.calibration.verdicts import judge
from kcnrc.service.wiring import Service
from kcnrc.settings import Settings
from kcnrc.store import faces, galleries, people, tables

EACH = 10


def opened(folder: Path):
    return Service(Settings(data_dir=folder / "data", models_dir=WEIGHTS, offline=True))


def fill(folder: Path, count: int, features: str) -> np.ndarray:
    """Writes straight to the store, as enrolling a million over HTTP would only take longer. Returns probes."""
    population, service = Population(count), opened(folder)
    everyone = population.people(count // EACH)
    with closing(service.database), service.database.write() as connection:
        gallery = galleries.find(connection, "default").row_id
        galleries.change(
            connection,
            gallery,
            features=features,
            pipeline=service.features.catalogue.version(features),
            revision=count,
        )
        for start in range(0, len(everyone), 1000):
            rows = []
            for number, photos in enumerate(population.photos(everyone[start : start + 1000], EACH), start):
                key = people.save(connection, service.store.cipher, gallery, people.PersonRow(f"p{number}")).row_id
                shared = {"gallery": gallery, "person": key, "source_digest": b""}
                rows += [
                    shared
                    | {"id": str(uuid.uuid4()), "vector": faces.encrypt_vector(service.store.cipher, 10 * one, key)}
                    for one in photos
                ]
            connection.execute(insert(tables.faces), rows)
    genuine = population.photos(everyone[np.random.default_rng(0).integers(len(everyone), size=600)])[:, 0]
    genuine[::3] += 0.13 * np.random.default_rng(1).standard_normal((200, 128))  # Poor frames, near the threshold.
    return np.random.default_rng(2).permutation(np.vstack([genuine, population.photos(population.people(400))[:, 0]]))


def by_vector(route: str, vectors: np.ndarray, key: str = ADMIN_KEY, **fields) -> tuple:
    return prepared(route, key=key, json={"vectors": vectors.astype(float).round(6).tolist(), **fields})


def accuracy(folder: Path, probes: np.ndarray, count: int) -> str:
    service = opened(folder)
    with closing(service.database), service.database.read() as connection:
        row = galleries.find(connection, "default")
        state = service.models.live(row).current(row)
    indexed, held = state.matcher, state.matcher.dictionary
    scanning = replace(indexed, dictionary=replace(held, index=None))
    threshold = threshold_policy(state.evidence(), settings_of(row)).value
    verdicts = ([judge(matcher, probe[None], threshold) for matcher in (indexed, scanning)] for probe in probes)
    equal = np.mean([(one.decision, one.person) == (other.decision, other.person) for one, other in verdicts])
    population = Population(count)
    population.people(count // EACH)  # Those enrolled.
    strangers = population.photos(population.people(3000))[:, 0]
    admitted = np.mean(indexed.scores(strangers)[1].max(axis=1) > threshold)
    return f"decisions equal to the full scan's: {equal:.1%}; strangers admitted: {admitted:.2%}"


def timed(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def other_routes(server: Server, probes: np.ndarray) -> str:
    calls = {
        "verify": [by_vector("/v1/verify", probe[None], person_id="p50") for probe in probes[:50]],
        "model": [prepared("/v1/model", "GET")] * 5,
        "closest pairs": [prepared("/v1/model/closest-pairs", "GET")],
        "update": [prepared(f"/v1/people/p{n}", "PATCH", json={"active": False}) for n in range(60, 70)],
        "enrol": [
            by_vector("/v1/enroll", probe[None], person_id=f"new{n}", allow_lookalike=True)
            for n, probe in enumerate(probes[:20])
        ],
        "erase": [prepared(f"/v1/people/p{n}", "DELETE") for n in range(60, 65)],
    }
    return ", ".join(f"{name} {send(server.port, requests).median:.1f}" for name, requests in calls.items())


def at_size(folder: Path, count: int) -> float:
    probes = fill(folder, count, "vectors")
    requests = [by_vector("/v1/identify", probe[None]) for probe in probes]
    with Server(folder) as server:
        server.api.post("/v1/model/reload")
        server.stop()
        start = timed(server.start)
        identify = send(server.port, requests * 2)
        memory = memory_mb(server.process.pid)
        server.api.delete("/v1/people/p0")
        reload = timed(lambda: checked(server.api.post("/v1/model/reload")))
        print(
            f"{count:,} faces: identify {identify.median:.2f} ms; start {start:.1f} s; refit and reload {reload:.2f} s"
        )
        peaks = (round(memory_mb(pid, "VmHWM")) for pid in (server.process.pid, *server.workers()))
        print(f"  memory {memory:.0f} MB; at its peak, and the worker's:", *peaks)
        if count <= 100_000:
            newcomer = by_vector("/v1/enroll", probes[:1], **NEWCOMER)
            print(f"  {tails(server, requests[:500], newcomer)}")
        print(f"  ms: {other_routes(server, probes)}")
    print(f"  {accuracy(folder, probes, count)}", flush=True)
    return identify.median


def with_photos(folder: Path, soak_requests: int) -> None:
    """A gallery with the networks loaded, as at a door."""
    fill(folder, 10_000, "sface")
    frames = sorted((FACE_SETS / "webcam").glob("*/*"))
    with Server(folder, models_dir=WEIGHTS) as server:
        for photo in frames[::10]:
            server.api.enroll(photo.parent.name, photo)
        server.api.post("/v1/model/reload")
        server.stop()
        start, requests = timed(server.start), [ours("/v1/identify", photo) for photo in frames] * 4
        send(server.port, requests)
        memory, newcomer = memory_mb(server.process.pid), ours("/v1/enroll", frames[1], **NEWCOMER)
        print(f"10,000 faces with sface: start {start:.1f} s; memory {memory:.0f} MB;", end=" ")
        print(tails(server, requests[:150], newcomer), flush=True)
        soak(server, soak_requests)


def enrolment_as_it_grows(folder: Path) -> None:
    population = Population()
    vectors = population.photos(population.people(10_100))
    with Server(folder) as server:
        server.api.patch("/v1/galleries/default", json={"features": "vectors"})
        requests = [by_vector("/v1/enroll", one, person_id=str(number)) for number, one in enumerate(vectors)]
        times = send(server.port, requests, least_success=0.99).milliseconds
    early, late = np.median(times[50:150]), np.median(times[9950:10_050])
    print(f"Enrolling a vector: the 100th {early:.2f} ms, the 10,000th {late:.2f} ms ({late / early:.2f}x)", flush=True)


def main(sizes=(1000, 10_000, 100_000, 1_000_000)) -> None:
    medians = []
    for count in sizes:
        with tempfile.TemporaryDirectory() as folder:
            medians.append(at_size(Path(folder), count))
    print("Identify, against the first size:", *(f"{one / medians[0]:.2f}x" for one in medians))
