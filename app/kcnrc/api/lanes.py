"""Bounded pools that keep work off the event loop. Each kind of work has its own, so none starves another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import ParamSpec, TypeVar

from kcnrc.cpu import give_way_to_doors, usable_cores
from kcnrc.errors import Unavailable

P = ParamSpec("P")
T = TypeVar("T")


def overloaded() -> Unavailable:
    return Unavailable("overloaded", "Too many requests are waiting; try again in a second.")


class Lane:
    def __init__(self, name: str, workers: int, queue: int, on_start: Callable[[], None] | None = None) -> None:
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix=name, initializer=on_start)
        self._room = workers + queue

    async def __call__(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        if not self._room:
            raise overloaded()
        self._room -= 1
        try:
            in_context = partial(copy_context().run, work, *args, **kwargs)  # Carries the request's id.
            return await asyncio.get_running_loop().run_in_executor(self._pool, in_context)
        finally:
            self._room += 1

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class Lanes:
    def __init__(self) -> None:
        cores = usable_cores()
        self.keys = Lane("keys", 2, queue=1024)
        # One more than the cores, so that none idles while a thread waits for the disk or the interpreter.
        self.door = Lane("door", cores + 1, queue=24 * cores)
        self.enrol = Lane("enrol", cores + 1, queue=32 * cores)
        self.admin = Lane("admin", 4, queue=128, on_start=give_way_to_doors)

    def close(self) -> None:
        for lane in vars(self).values():
            lane.close()
