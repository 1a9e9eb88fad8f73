"""Kills the service at random moments, and checks after each that every acknowledged write still holds.

python -m devtools.crashes [ROUNDS] [postgresql]
"""

import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np

from devtools.postgres import Postgres
from devtools.server import Server, checked, wait_until

_FACES_EACH = 12
_ROUNDS_A_DATABASE = 5  # So that one kill in five strikes a first start, with its migration.


def _faces(person: int) -> np.ndarray:
    rng = np.random.default_rng(person)
    return rng.standard_normal(128) + 0.3 * rng.standard_normal((_FACES_EACH, 128))


class Ledger:
    """What the service has acknowledged. A person whose last request got no answer is in neither set."""

    def __init__(self) -> None:
        self.present: set[int] = set()
        self.erased: set[int] = set()
        self.matches: set[str] = set()
        self.unchecked: set[int] = set()
        self.numbers = itertools.count()
        self.done: Counter[str] = Counter()

    def enrol(self, api) -> None:
        api.enroll(str(person := next(self.numbers)), *_faces(person))
        self.matches.add(api.identify(_faces(person)[0])["event_id"])
        self.present.add(person)
        self.unchecked.add(person)

    def erase(self, api) -> None:
        if len(self.present) > 25:
            checked(api.delete(f"/v1/people/{(person := self.present.pop())}"))
            self.erased.add(person)
            self.unchecked.add(person)
        time.sleep(0.01)

    def refit(self, api) -> None:
        checked(api.post("/v1/model/reload"))

    def check(self, api) -> None:
        listed = checked(api.get("/v1/people?limit=1000"))
        stored = {int(person["id"]): len(person["faces"]) for person in listed["items"]}
        assert listed["next"] is None
        assert self.present <= stored.keys(), "an enrolment was lost"
        assert not self.erased & stored.keys(), "an erasure was undone"
        assert set(stored.values()) <= {_FACES_EACH}, "a write was half done"
        recorded = api.get("/v1/events/export").text
        assert all(event in recorded for event in self.matches), "a match was not recorded"
        for person in self.unchecked & (self.present | self.erased):
            assert api.who(_faces(person)[1]) == (str(person) if person in self.present else "unknown")
        self.unchecked.clear()


def _kill_while_busy(server: Server, ledger: Ledger, seconds: float) -> None:
    failures = []

    def repeat(step) -> None:
        try:
            with suppress(httpx.TransportError):
                while server.process.returncode is None:
                    step(server.api)
                    ledger.done[step.__name__] += 1
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=repeat, args=(step,)) for step in (ledger.enrol, ledger.erase, ledger.refit)]
    for thread in threads:
        thread.start()
    time.sleep(seconds)
    server.stop(kill=True)
    for thread in threads:
        thread.join()
    assert not failures, failures


def run(folder: Path, rounds: int, new_database=dict) -> Counter[str]:
    rng, done = random.Random(0), Counter()
    for first in range(0, rounds, _ROUNDS_A_DATABASE):
        server, ledger = Server(folder / str(first), **new_database()), Ledger()
        server.launch()
        wait_until(server.data_dir.exists)
        time.sleep(rng.uniform(0, 0.4))
        server.stop(kill=True)
        with server:
            checked(server.api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.5}))
            for _ in range(min(_ROUNDS_A_DATABASE, rounds - first) - 1):
                _kill_while_busy(server, ledger, rng.uniform(0.05, 0.7))
                server.start()
                ledger.check(server.api)
        done += ledger.done + Counter(erased=len(ledger.erased))
    del done["erase"]
    return done


if __name__ == "__main__":
    with ExitStack() as stack:
        scratch, count = Path(stack.enter_context(tempfile.TemporaryDirectory())), int((sys.argv[1:] or [100])[0])
        databases = stack.enter_context(Postgres()).new_database if "postgresql" in sys.argv else dict
        print(f"{count} kills, nothing lost or undone; acknowledged: {dict(run(scratch, count, databases))}")
