"""How long work reports its progress."""

from collections.abc import Callable, Iterable
from typing import Any

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]  # Takes the results, their number and a description.


def silently(results: Iterable[Any], total: int, description: str) -> Iterable[Any]:
    return results
