"""Tells a stream's fresh frames from those that waited in a buffer, after a stall or under overload."""

import math

_MOST_LAG_S = 1.0
_SHORTEST_STALL_S = 0.3
_CLOCK_DRIFT = 0.001


class Lag:
    def __init__(self) -> None:
        self._least_delay, self._last_delay, self._last_stamp = math.inf, math.inf, -math.inf

    def is_fresh(self, stamp: float, now: float, *, was_awaited: bool) -> bool:
        """`stamp` is by the camera's clock. `was_awaited` says that the frame was not there yet when it was wanted."""
        delay, step = now - stamp, stamp - self._last_stamp
        growth = delay - self._last_delay
        if step < -_MOST_LAG_S:  # The camera's clock has been set back.
            self._least_delay = delay
        elif was_awaited and 0 < growth < _SHORTEST_STALL_S:  # Some cameras slow down without their stamps saying so.
            self._least_delay += growth
        self._least_delay = min(self._least_delay + _CLOCK_DRIFT * min(abs(step), 1), delay)
        self._last_delay, self._last_stamp = delay, stamp
        return delay - self._least_delay <= _MOST_LAG_S
