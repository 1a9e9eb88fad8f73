"""A site's daily work at the usual size and at ten times it, through HTTP, the client and the command line.

Faces are synthetic vectors. A roster's photos are files of 100 kB that the service is told it has enrolled.
"""

import csv
import hashlib
import random
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import numpy as np
import openpyxl
from sqlalchemy import insert

from benchmarks.load import prepared, send
from benchmarks.scale import by_vector, opened, timed
from devtools.faces import FACE_SETS
from devtools.server import ADMIN_KEY, Server, checked, memory_mb
from devtools.vectors import Population
from kcnrc import Client
from kcnrc.schemas.schedules import WEEKDAYS
from kcnrc.store import events, faces, galleries, people, tables
from kcnrc.store.events import EventRow

HEADINGS = ("id", "name", "photo", "groups", "status", "department")


def staff(count: int) -> list[tuple[str, ...]]:
    """Names are the words of LFW's, shuffled."""
    words, rng = [word for one in (FACE_SETS / "lfw").iterdir() for word in one.name.split("_")], random.Random(count)
    return [
        (f"e{n}", " ".join(rng.sample(words, 3)), f"{n}.jpg", f"team{n % 40}", "active", f"Floor {n % 9}")
        for n in range(count)
    ]


def fill(folder: Path, rows: list[tuple[str, ...]], *, event_count: int = 0, with_photos: bool = False) -> np.ndarray:
    """Writes straight to the store. Returns each person's vector."""
    population, service = Population(), opened(folder)
    vectors, cipher = population.photos(population.people(len(rows)))[:, 0], service.store.cipher
    with closing(service.database), service.database.write() as connection:
        gallery, version = galleries.find(connection, "default").row_id, service.features.catalogue.version("vectors")
        galleries.change(connection, gallery, features="vectors", pipeline=version, revision=len(rows))
        stored = []
        for (person_id, name, photo, group, _, department), vector in zip(rows, vectors, strict=True):
            content = person_id.encode().ljust(100_000 if with_photos else 0)
            if with_photos:
                (folder / photo).write_bytes(content)
            photos, fields = {hashlib.sha256(content).hexdigest(): "00"}, {"source": "roster", "listed": True}
            person = people.PersonRow(
                person_id, name, {"department": department}, groups=[group], roster_photos=photos, **fields
            )
            key = people.save(connection, cipher, gallery, person).row_id
            face = {"id": str(uuid.uuid4()), "gallery": gallery, "person": key, "source_digest": b"\0"}
            stored.append(face | {"vector": faces.encrypt_vector(cipher, vector, key)})
        connection.execute(insert(tables.faces), stored)
        for start in range(0, event_count, 10_000):
            numbers = range(start, start + 10_000)
            events.add(connection, [attempt(number, event_count, len(rows)) for number in numbers])
    return vectors


def attempt(number: int, count: int, people: int) -> EventRow:
    """One of that many over 60 days at 20 doors. One in 50 is denied."""
    decision, time = "match" if number % 50 else "denied", tables.now() - timedelta(days=60 * (1 - number / count))
    fields = {"decision": decision, "score": 0.7, "threshold": 0.4, "door": f"door{number % 20}", "time": time}
    return EventRow("identify", "default", person=1 + number * 7919 % people, detail={"liveness": "live"}, **fields)


def command(server: Server, *arguments) -> float:
    environment = server.environment | {"KCNRC_URL": server.url}
    run = [sys.executable, "-m", "kcnrc", *arguments]
    options = {"env": environment, "cwd": server.data_dir.parent, "stdout": subprocess.DEVNULL}
    return timed(lambda: subprocess.run(run, check=True, **options))


def medians(server: Server, paths: dict[str, str]) -> str:
    found = {name: send(server.port, [prepared(f"/v1/{path}", "GET")] * 7).median for name, path in paths.items()}
    return "; ".join(f"{name} {milliseconds:.1f}" for name, milliseconds in found.items())


def through_client(work) -> str:
    return f"{1e3 * np.median([timed(work) for _ in range(7)]):.1f}"


def roster(folder: Path, count: int) -> None:
    rows = staff(count)
    fill(folder, rows, with_photos=True)
    moved = [(*row[:3], "lab" if number % 20 == 0 else row[3], *row[4:]) for number, row in enumerate(rows)]
    for name, content in (("same", rows), ("moved", moved)):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([HEADINGS, *content])
    book = openpyxl.Workbook()
    for row in (HEADINGS, *rows):
        book.active.append(row)
    book.save(folder / "same.xlsx")
    with Server(folder) as server:
        server.api.post("/v1/model/reload")
        seconds = (f"{name} {command(server, 'sync', name):.2f}" for name in ("same.csv", "same.xlsx", "moved.csv"))
        print(f"kcnrc sync of {count:,} people, s:", "; ".join(seconds), flush=True)


def search(folder: Path, count: int) -> None:
    rows = staff(count)
    fill(folder, rows)
    words = "+".join(rows[count // 2][1].lower().split()[::-2])
    with Server(folder) as server, Client(server.url, ADMIN_KEY) as client:
        server.api.post("/v1/model/reload")
        paths = {
            "a page": "people",
            "two words": f"people?search={words}",
            "one letter": "people?search=e",
            "one letter, by name": "people?search=e&sort=name",
            "a group with access, by name": "people?group=team7&has_access=true&sort=name",
            "groups": "groups",
        }
        print(f"{count:,} people, ms: {medians(server, paths)};", end=" ")
        print(f"two words through Client {through_client(lambda: client.people(search=words.replace('+', ' ')))}")
        print(f"  memory {memory_mb(server.process.pid):.0f} MB", flush=True)


def audit(folder: Path, count: int) -> None:
    fill(folder, staff(3000), event_count=count)
    since, until = (f"{tables.now() - timedelta(days=days):%Y-%m-%dT%H:%M}Z" for days in (31, 30))
    day = f"since={since}&until={until}"
    with Server(folder) as server, Client(server.url, ADMIN_KEY, timeout=300) as client:
        paths = {
            "newest": "events",
            "a gallery": "events?gallery=default",
            "a door": "events?door=door7",
            "a person": "events?person_id=e77",
            "denied": "events?decision=denied",
            "a day": f"events?{day}",
            "a door on a day": f"events?door=door7&{day}",
            "a type": "events?type=person.erased",
            "a key": "events?key_id=0123456789abcdef",
            "export of a door's day": f"events/export?door=door7&{day}&timezone=Europe/Berlin",
        }
        print(f"{count:,} events, ms: {medians(server, paths)};", end=" ")
        print(f"a door through Client {through_client(lambda: client.events(door='door7'))}")
        print(f"  export of all {timed(client.export_events):.1f} s", flush=True)


def doors(folder: Path, count: int) -> None:
    vectors, teams = fill(folder, staff(3000)), [f"team{number}" for number in range(40)]
    with Server(folder) as server, Client(server.url, ADMIN_KEY) as client:
        client.create_schedule("always", timezone="Europe/Berlin", weekly=dict.fromkeys(WEEKDAYS, ("00:00-24:00",)))
        for number in range(count):
            hours = {"allowed_groups": teams, "schedules": dict.fromkeys(teams, "always")} if number else {}
            client.create_door(f"door{number}", **hours)
        client.reload_model()
        attempts = []
        for door in ("door0", "door1"):
            key = checked(server.api.post("/v1/keys", json={"name": door, "role": "door", "door": door}))["key"]
            requests = [by_vector("/v1/identify", vector[None], key=key) for vector in vectors[:50]] * 6
            attempts.append(f"{send(server.port, requests).median:.2f}")
        paths = {"list": "doors", "status": "doors/door1", "a person's access": "people/e7/access"}
        print(f"{count} doors, ms: {medians(server, paths)}; attempt without and with schedules", *attempts)
        lockdown = 1e3 * timed(client.start_lockdown)
        seconds = (
            f"{' '.join(one)} {command(server, *one):.2f}" for one in (("lockdown", "--lift"), ("doors", "list"))
        )
        print(f"  lockdown through Client {lockdown:.0f} ms; kcnrc, s:", "; ".join(seconds), flush=True)


PARTS = {"roster": (roster, 3000), "search": (search, 10_000), "audit": (audit, 100_000), "doors": (doors, 20)}

if __name__ == "__main__":
    for work, usual in map(PARTS.get, sys.argv[1:] or PARTS):
        for size in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as scratch:
                work(Path(scratch), size)
