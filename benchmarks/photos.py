"""Identifying and enrolling photos over HTTP, beside the peers, in one run."""

import io
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import peers
from benchmarks.load import prepared, send
from benchmarks.refits import NEWCOMER, tails
from devtools.faces import FACE_SETS, WEIGHTS, people_of
from devtools.server import ADMIN_KEY, Server, checked, memory_mb

_TURNS, _PHOTOS_A_TURN = 36, 10
DEEPFACE_FIELDS = {"model_name": "SFace", "detector_backend": "yunet", "enforce_detection": ""}


def enlarged(path: Path, size: tuple[int, int], folder: Path) -> Path:
    """With sensor noise, so that the file is as large as a camera's."""
    height = size[1]
    picture = Image.new("RGB", size, "grey")
    picture.paste(Image.open(path).resize((height * 4 // 3, height)), ((size[0] - height * 4 // 3) // 2, 0))
    noisy = np.asarray(picture) + np.random.default_rng(0).normal(0, 4, (height, size[0], 1)).astype(np.float32)
    target = folder / f"{height}-{path.parent.name}.jpg"
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(target, quality=92)
    return target


def ours(route: str, path: Path, key: str = ADMIN_KEY, **fields) -> tuple:
    return prepared(route, key=key, files={"image": path.read_bytes()}, data=fields)


def theirs(route: str, path: Path, **fields) -> tuple:
    return prepared(route, files={"img": ("photo.jpg", path.read_bytes())}, data=DEEPFACE_FIELDS | fields)


def door_key(server: Server, liveness: str) -> str:
    issued = checked(server.api.post("/v1/keys", json={"name": liveness, "role": "door"}))
    checked(server.api.patch(f"/v1/doors/{issued['door']}", json={"liveness": liveness}))
    return issued["key"]


def side_by_side(name: str, server: Server, key: str, photos: list[Path], **options) -> float:
    """The two take short turns, so that a change in the machine's speed meets both. Returns our median."""
    requests, mine, theirs = {photo: ours("/v1/identify", photo, key) for photo in photos}, [], []
    send(server.port, [*requests.values()])
    with peers.recipe(**options) as recipe:
        recipe(photos[:2])
        for turn in islice(cycle(range(0, len(photos), _PHOTOS_A_TURN)), min(_TURNS, len(photos) // 2)):
            some = photos[turn : turn + _PHOTOS_A_TURN]
            mine += [*send(server.port, [requests[photo] for photo in some]).milliseconds]
            theirs += recipe(some)
    mine, theirs = np.median(mine), np.median(theirs)
    print(f"{name}: {mine:.1f} ms; OpenCV's recipe {theirs:.1f} ms ({theirs / mine:.2f}x)", flush=True)
    return mine


def eight_clients(server: Server, key: str, photos: list[Path]) -> float:
    """Beside two processes of the recipe, in turns. Returns our rate."""
    requests, turns = [ours("/v1/identify", photo, key) for photo in photos] * 5, []
    send(server.port, requests * 3, clients=8)  # Which starts the workers.
    options = {"cores": 2, "threads": 1}
    with peers.recipe(**options) as first, peers.recipe(**options) as second, ThreadPoolExecutor(2) as pool:
        first(photos[:2]), second(photos[:2])
        for _ in range(10):
            busy = send(server.port, requests, clients=8)
            times = pool.map(lambda recipe: recipe(photos), (first, second))
            turns.append((busy.rate, sum(1e3 / np.mean(one) for one in times), busy.p99 / busy.median))
    mine, theirs, tail = np.mean(turns, axis=0)
    print(f"8 clients: {mine:.0f}/s; two processes of the recipe {theirs:.0f}/s ({mine / theirs:.2f}x);", end=" ")
    print(f"99th percentile {tail:.1f}x the median")
    pids = server.process.pid, *server.workers()
    print("Memory on two cores, then each worker's, MB:", *(round(memory_mb(pid)) for pid in pids), flush=True)
    return mine


def bulk_enrolment(folder: Path, staff: list[Path]) -> float:
    """Into a service that has just started. Returns the rate."""
    with Server(folder, prefix=peers.on_cores(2), models_dir=WEIGHTS) as server:
        requests = [ours("/v1/enroll", photo, person_id=photo.parent.name) for photo in staff]
        rate = send(server.port, requests, clients=4, least_success=0.98).rate
        server.api.post("/v1/model/reload")
    return rate


def beside_deepface(folder: Path, staff: list[Path], frames: list[Path], alone: float, busy_rate: float) -> None:
    """Bulk enrolment takes turns: ours is whole each time, and theirs a quarter."""
    searches, rates = [theirs("/search", photo) for photo in frames], []
    with peers.deepface(folder / "deepface.db", workers=2) as port:
        registrations = [theirs("/register", photo, img_name=photo.parent.name) for photo in staff]
        send(port, registrations[:1])
        send(port, searches[:8], clients=4)
        for turn in range(4):
            mine = bulk_enrolment(folder / f"turn{turn}", staff)
            rates.append((mine, send(port, registrations[1 + turn :: 4], clients=4, least_success=0.98).rate))
        mine, rate = np.mean(rates, axis=0)
        print(f"Bulk enrolment, 4 clients: {mine:.0f}/s; DeepFace {rate:.1f}/s ({mine / rate:.2f}x)")
        rate = send(port, searches * 2, clients=8).rate
        print(f"DeepFace, 8 clients: {rate:.1f}/s ({busy_rate / rate:.1f}x)")
    with peers.deepface(folder / "deepface.db", workers=1) as port:
        median = send(port, searches).median
        print(f"DeepFace, one client: {median:.0f} ms ({median / alone:.1f}x)")


def compare(folder: Path) -> None:
    webcam = people_of(FACE_SETS / "webcam")
    staff = [photos[0] for photos in [*webcam.values(), *people_of(FACE_SETS / "lfw").values()]][:1000]
    frames = [photo for photos in webcam.values() for photo in photos[1:5]]  # Matches, each committed to disk.
    large = {
        name: [enlarged(photo, size, folder) for photo in frames[:32:4]]
        for name, size in (("1080p", (1920, 1080)), ("12 megapixels", (4000, 3000)))
    }
    bulk_enrolment(folder, staff)
    with Server(folder, prefix=peers.on_cores(2), models_dir=WEIGHTS) as server:
        plain, live = (door_key(server, liveness) for liveness in ("off", "enforce"))
        alone = side_by_side("Two cores", server, plain, frames, cores=2)
        busy_rate = eight_clients(server, plain, frames)
        requests = [ours("/v1/identify", photo, plain) for photo in frames] * 3
        print(tails(server, requests, ours("/v1/enroll", frames[0], **NEWCOMER)))
    with Server(folder, prefix=peers.on_cores(1), models_dir=WEIGHTS) as server:
        side_by_side("One core", server, plain, frames, cores=1)
        side_by_side("One core, with liveness", server, live, frames, cores=1, with_liveness=True)
        side_by_side("One core, a look-up", server, ADMIN_KEY, frames, cores=1, with_liveness=True)
        print(f"Memory on one core: {memory_mb(server.process.pid):.0f} MB")
        for name, photos in large.items():
            side_by_side(f"One core, {name}", server, plain, photos, cores=1)
    with Server(folder, prefix=peers.on_cores(1, avx2=True), models_dir=WEIGHTS) as server:
        side_by_side("One core, AVX2", server, plain, frames, cores=1, avx2=True)
    beside_deepface(folder, staff, frames, alone, busy_rate)


def varied_sizes(count: int) -> list[tuple]:
    rng, photos, requests = np.random.default_rng(0), sorted((FACE_SETS / "webcam").glob("*/*")), []
    for number in range(count):
        width = int(np.exp(rng.uniform(np.log(160), np.log(2400))))
        image = Image.open(photos[number % len(photos)]).resize((width, int(width * rng.uniform(0.6, 1))))
        image = image.rotate(180) if number % 10 == 0 else image  # Little to find, so every search runs.
        image.save(file := io.BytesIO(), "WEBP" if number % 25 == 1 else "JPEG")
        requests.append(prepared("/v1/identify", content=file.getvalue()))
    return requests


def soak(server: Server, total: int) -> None:
    requests, readings = varied_sizes(500), []
    for _ in range(total // len(requests)):
        send(server.port, requests, clients=4)
        readings.append(memory_mb(server.process.pid))
    quarters = (f"{np.median(quarter):.0f}" for quarter in np.array_split(readings, 4))
    print(f"Memory in each quarter of {total:,} requests of varied sizes, MB:", *quarters)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder))
