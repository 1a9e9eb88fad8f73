"""Identifying and enrolling photos over HTTP, beside the peers, in one run."""

import io
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import peers
from benchmarks.load import prepared, send
from devtools.faces import FACE_SETS, WEIGHTS, people_of
from devtools.server import Server, memory_mb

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


def ours(route: str, path: Path, **fields) -> tuple:
    return prepared(route, files={"image": path.read_bytes()}, data=fields)


def theirs(route: str, path: Path, **fields) -> tuple:
    return prepared(route, files={"img": ("photo.jpg", path.read_bytes())}, data=DEEPFACE_FIELDS | fields)


def compare(folder: Path) -> None:
    webcam = people_of(FACE_SETS / "webcam")
    staff = [photos[0] for photos in [*webcam.values(), *people_of(FACE_SETS / "lfw").values()]][:1000]
    frames = [photo for photos in webcam.values() for photo in photos[1:5]]  # Matches, each committed to disk.
    inputs = {"640x480": frames * 3}
    for name, size in (("1080p", (1920, 1080)), ("12 megapixels", (4000, 3000))):
        inputs[name] = [enlarged(photo, size, folder) for photo in frames[:32:4]]

    medians = {}
    for cores in (2, 1):
        with Server(folder, prefix=peers.on_cores(cores), models_dir=WEIGHTS) as server:
            if cores == 2:
                requests = [ours("/v1/enroll", photo, person_id=photo.parent.name) for photo in staff]
                enrolling = send(server.port, requests, clients=4, least_success=0.98)
                server.api.post("/v1/model/reload")
                busy = send(server.port, [ours("/v1/identify", photo) for photo in frames] * 20, clients=8)
            for name, photos in inputs.items():
                requests = [ours("/v1/identify", photo) for photo in photos]
                mine = medians[name, cores] = send(server.port, requests * 3).median
                recipe = peers.recipe_milliseconds(photos, cores=cores)[0]["median"]
                print(f"{name}, {cores} core(s): {mine:.1f} ms; OpenCV's recipe {recipe:.1f} ms ({recipe / mine:.1f}x)")
    with (
        Server(folder, prefix=["taskset", "-c", "0"], models_dir=WEIGHTS) as first,
        Server(folder, prefix=["taskset", "-c", "1"], models_dir=WEIGHTS) as second,
        ThreadPoolExecutor(2) as pool,
    ):
        requests = [ours("/v1/identify", photo) for photo in frames] * 10
        replicas = sum(pool.map(lambda server: send(server.port, requests, clients=4).rate, (first, second)))
    recipes = sum(1e3 / one["mean"] for one in peers.recipe_milliseconds(frames * 3, cores=2, processes=2))
    print(f"8 clients: {busy.rate:.0f}/s; two processes of the recipe {recipes:.0f}/s ({busy.rate / recipes:.1f}x)")
    print(f"8 clients, a replica on each core: {replicas:.0f}/s ({replicas / recipes:.1f}x)")
    print(f"8 clients: median {busy.median:.0f} ms, 99th percentile {busy.p99:.0f} ms ({busy.p99 / busy.median:.1f}x)")
    print(f"Bulk enrolment, 4 clients: {enrolling.rate:.0f}/s", flush=True)

    searches = [theirs("/search", photo) for photo in frames]
    with peers.deepface(folder / "deepface.db", workers=2) as port:
        registrations = [theirs("/register", photo, img_name=photo.parent.name) for photo in staff]
        send(port, registrations[:1])
        send(port, searches[:8], clients=4)
        rate = send(port, registrations[1:], clients=4, least_success=0.98).rate
        print(f"DeepFace, bulk enrolment: {rate:.1f}/s ({enrolling.rate / rate:.1f}x)")
        rate = send(port, searches * 2, clients=8).rate
        print(f"DeepFace, 8 clients: {rate:.1f}/s ({busy.rate / rate:.1f}x)")
    with peers.deepface(folder / "deepface.db", workers=1) as port:
        median = send(port, searches).median
        print(f"DeepFace, one client: {median:.0f} ms ({median / medians['640x480', 2]:.1f}x)")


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
