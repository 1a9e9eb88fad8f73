"""Limits how often one party may fail."""

import math
import threading
import time
from collections import OrderedDict

_MOST_PARTIES = 10_000
_SHORTEST_PAUSE_S = 3


class Throttle:
    """A bucket for each party, which holds a minute's worth of failures and drains steadily."""

    def __init__(self, per_minute: float) -> None:
        self._capacity, self._per_second = per_minute, per_minute / 60
        self._parties: OrderedDict[str, tuple[float, float]] = OrderedDict()  # When it is empty; when its pause ends.
        self._lock = threading.Lock()

    def wait_seconds(self, party: str) -> int:
        return max(math.ceil(self._parties.get(party, (0.0, 0.0))[1] - time.monotonic()), 0)

    def count_failure(self, party: str) -> bool:
        """True if that began a pause."""
        with self._lock:
            now = time.monotonic()
            empty_at, paused_until = self._parties.pop(party, (now, 0.0))
            empty_at = max(empty_at, now) + 1 / self._per_second
            until_room = empty_at - now - (self._capacity - 1) / self._per_second
            begins = until_room > 0 and paused_until <= now
            if until_room > 0:
                paused_until = now + max(until_room, _SHORTEST_PAUSE_S)
            self._parties[party] = empty_at, paused_until
            if len(self._parties) > _MOST_PARTIES:
                self._parties.popitem(last=False)
        return begins
