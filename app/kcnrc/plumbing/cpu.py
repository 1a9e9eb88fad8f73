"""How many cores this process may use, and whether they are free."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")
_CALM_S = 0.1


def usable_cores(cgroup: Path = _CGROUP, membership: Path = Path("/proc/self/cgroup")) -> int:
    """The cores in the process's affinity mask, capped by the tightest CPU quota of its cgroup and those above it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    own: dict[str, str] = {}
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            own |= dict.fromkeys(controllers.split(","), path)
    # Version 2 has one tree, which names no controller. Version 1 has a tree for each.
    for controller, files in (("", ["cpu.max"]), ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"])):
        group = Path(own.get(controller, "").lstrip("/"))
        for level in (group, *group.parents):
            with suppress(OSError):  # A container may be shown only its own group, as the root.
                quota, period = " ".join((cgroup / controller / level / name).read_text() for name in files).split()
                if quota.isdigit():
                    cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


class Activity:
    """Notices when pieces of heavy work overlap."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._calm_from = 0.0

    @contextmanager
    def working(self) -> Iterator[bool]:
        """Yields whether this work has had the process to itself lately."""
        with self._lock:
            self._running += 1
            if self._running > 1:
                self._calm_from = time.monotonic() + _CALM_S
        try:
            yield time.monotonic() > self._calm_from
        finally:
            with self._lock:
                self._running -= 1


activity = Activity()  # One for the process, as the cores are.
