"""Bounded thread pools that keep work off the event loop. Each kind of work has its own, so none starves another."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from typing import Any, Literal

from kcnrc.errors import Unavailable
from kcnrc.plumbing.cpu import usable_cores

PoolName = Literal["keys", "attempts", "enrolment", "models", "video", "admin"]
_DATABASE_TIMEOUT_S = 4


def overloaded() -> Unavailable:
    return Unavailable("overloaded", "Too many requests are waiting; try again in a second.")


class Pool(ThreadPoolExecutor):
    def __init__(self, name: PoolName, threads: int, queue: int) -> None:
        super().__init__(threads, name)
        self._room = threads + queue

    async def run[T](self, work: Callable[[], T]) -> T:
        if not self._room:
            raise overloaded()
        self._room -= 1
        try:  # The context carries the request's id.
            return await asyncio.get_running_loop().run_in_executor(self, copy_context().run, work)
        finally:
            self._room += 1


current_pools: ContextVar[dict[PoolName, Pool]] = ContextVar("pools")


def new_pools() -> dict[PoolName, Pool]:
    cores = usable_cores()
    threads_and_queue: dict[PoolName, tuple[int, int]] = {
        "keys": (2, 1024),
        # More than the cores, so that none idles while a thread waits for the disk or the interpreter.
        "attempts": (3 * cores, 24 * cores),
        "enrolment": (3 * cores, 32 * cores),
        "models": (3, 128),  # Whatever may wait for a fit.
        "video": (2, 8),  # Previews and recordings, which can take long.
        "admin": (4, 128),
    }
    return {name: Pool(name, *sizes) for name, sizes in threads_and_queue.items()}


def runs_in[**P, T](pool: PoolName) -> Callable[[Callable[P, T]], Callable[P, Coroutine[Any, Any, T]]]:
    """Makes a blocking function one to await, which runs in that pool."""

    def decorate(work: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
        @wraps(work)
        async def in_pool(*args: P.args, **kwargs: P.kwargs) -> T:
            return await current_pools.get()[pool].run(partial(work, *args, **kwargs))

        return in_pool

    return decorate


async def with_database_timeout[T](work: Callable[[], T]) -> T:
    """For checks that must answer even if the database only hangs."""
    try:
        async with asyncio.timeout(_DATABASE_TIMEOUT_S):
            return await current_pools.get()["keys"].run(work)
    except TimeoutError:
        raise Unavailable("database_unavailable", "The database does not answer.") from None
