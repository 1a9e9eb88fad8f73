"""A progress bar on a terminal, and nothing elsewhere."""

import sys
from collections.abc import Iterable

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import track


def with_progress[T](items: Iterable[T], total: int, description: str) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    return track(items, escape(description), total=total, console=Console(stderr=True), transient=True)
