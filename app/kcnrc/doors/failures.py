"""A door's failed attempts. The budget is for one attempt, so a door gets stricter as they pile up.

Each failure spends its share of the budget from an allowance that refills in a day. So whatever their rate, a day's
failures add up to at most two allowances: under one false accept, at the default budget.
"""

import time

from kcnrc.auth.throttle import Bucket
from kcnrc.store.doors import DoorRow

_DAY_S = 86_400
# In attempts with the whole budget. Within the last of it, an attempt's share falls with what is left.
_ALLOWANCE, _LAST_OF_IT = 400, 150
_DEFAULT_PER_MINUTE = 60
_LEAST_SHARE = 1e-7


def share_of_budget(door: DoorRow) -> float:
    left = _ALLOWANCE * (1 - (door.allowance_full_at - time.time()) / _DAY_S)
    return min(max(left / _LAST_OF_IT, _LEAST_SHARE), 1)


def pause_seconds(door: DoorRow) -> int:
    """How much longer it is over its limit for a minute."""
    return Bucket(door.failures_drain_at, door.paused_until).wait_seconds()


def after_failure(door: DoorRow, per_minute: float) -> dict[str, float]:
    """The door's new columns. A higher limit for a minute makes the allowance last as much longer."""
    now = time.time()
    cost_s = share_of_budget(door) * _DAY_S / _ALLOWANCE * min(_DEFAULT_PER_MINUTE / per_minute, 1)
    columns = {"allowance_full_at": min(max(door.allowance_full_at, now), now + _DAY_S) + cost_s}
    if pause_seconds(door):
        return columns
    bucket = Bucket(door.failures_drain_at).after_failure(per_minute)
    return columns | {"failures_drain_at": bucket.drains_at, "paused_until": bucket.paused_until}
