"""Identify's 99th percentile while the model is refitted again and again."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np

from benchmarks.load import Timings, prepared, send
from devtools.server import Server
from kcnrc.store import faces, galleries
from kcnrc.store.database import Database, sqlite_url

NEWCOMER = {"person_id": "newcomer", "allow_lookalike": True}


def during_refits(port: int, requests: list[tuple], change: Callable[[], object]) -> Timings:
    done, reload = threading.Event(), prepared("/v1/model/reload")

    def refit_again_and_again():
        while not done.is_set():
            change()
            send(port, [reload])

    with ThreadPoolExecutor(1) as pool:
        refitting = pool.submit(refit_again_and_again)
        try:
            return send(port, requests)
        finally:
            done.set()
            refitting.result()


def outdate(database: Database) -> None:
    """As a change by another replica would."""
    with database.write() as connection:
        faces.note_change(connection, galleries.find(connection, "default").row_id)


def tails(server: Server, requests: list[tuple], enrolment: tuple, rounds: int = 6) -> str:
    """At rest and during refits, in turns. `enrolment` is of the `NEWCOMER`."""
    port, come_and_go = server.port, [enrolment, prepared("/v1/people/newcomer", "DELETE")]
    with closing(Database(sqlite_url(server.data_dir / "kcnrc.db"))) as database:
        changes = (lambda: outdate(database), lambda: send(port, come_and_go))
        turns = [
            (send(port, requests), *(during_refits(port, requests, change) for change in changes))
            for _ in range(rounds)
        ]
    calm, alone, busy = (np.percentile([turn.milliseconds for turn in some], 99) for some in zip(*turns, strict=True))
    return (
        f"99th percentile {calm:.1f} ms; during refits {alone:.1f} ms ({alone / calm:.2f}x); "
        f"with an enrolment and an erasure before each {busy:.1f} ms ({busy / calm:.2f}x)"
    )
