"""Limits how often one party may fail, with a leaky bucket that holds a minute's worth of failures."""

import math
import threading
import time
from collections import OrderedDict
from typing import NamedTuple

_MOST_ADDRESSES = 10_000
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 3, 120


class Bucket(NamedTuple):
    """In seconds since 1970, so that replicas can share one."""

    drains_at: float = 0
    paused_until: float = 0

    def wait_seconds(self) -> int:
        seconds = math.ceil(self.paused_until - time.time())
        return seconds if 0 < seconds <= _LONGEST_PAUSE_S else 0  # Longer only if the clock was set back.

    def after_failure(self, per_minute: float) -> Bucket:
        now, each_s = time.time(), 60 / per_minute
        drains_at = min(max(self.drains_at, now), now + 60 + _SHORTEST_PAUSE_S) + each_s
        until_room = drains_at - now - (60 - each_s)
        return Bucket(drains_at, now + max(until_room, _SHORTEST_PAUSE_S) if until_room > 0 else 0)


class AddressThrottle:
    """A bucket for each address, in this process."""

    def __init__(self, per_minute: float) -> None:
        self._per_minute = per_minute
        self._buckets: OrderedDict[str, Bucket] = OrderedDict()
        self._lock = threading.Lock()

    def count_failure(self, address: str) -> int:
        """Returns the seconds that the address must wait, if it had failed too often already."""
        with self._lock:
            bucket = self._buckets.pop(address, Bucket())
            seconds = bucket.wait_seconds()
            self._buckets[address] = bucket if seconds else bucket.after_failure(self._per_minute)
            if len(self._buckets) > _MOST_ADDRESSES:
                self._buckets.popitem(last=False)
        return seconds
