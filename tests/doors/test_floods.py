"""A flood of strangers gets no better chance than a day's, and keeps no clear match out."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtools.server import Server, checked
from kcnrc.doors import failures
from kcnrc.schemas.galleries import DEFAULT_BUDGET
from kcnrc.store.doors import DoorRow
from tests.helpers import assert_problem, face

NEW_DOOR = DoorRow(**dict.fromkeys(DoorRow.__dataclass_fields__, 0))


def shares_of(pauses, monkeypatch):
    """Each failure's share of the budget, within one day of failures that come after those pauses."""
    door, clock = NEW_DOOR, SimpleNamespace(time=lambda: moment)
    for module in ("kcnrc.doors.failures", "kcnrc.auth.throttle"):
        monkeypatch.setattr(f"{module}.time", clock)
    for moment in (1e9 + np.cumsum(pauses)).tolist():
        if moment < 1e9 + 86_400:
            yield failures.share_of_budget(door)
            door = replace(door, **failures.after_failure(door, 60))


@given(st.lists(st.tuples(st.sampled_from([0.001, 1.1, 20, 100, 215, 5000]), st.integers(1, 700)), max_size=4))
def test_no_stream_of_faces_expects_a_false_accept_within_a_day(monkeypatch, bursts):
    pauses = [pause for pause, count in bursts for _ in range(count)] + [60] * 1440
    assert DEFAULT_BUDGET * sum(shares_of(pauses, monkeypatch)) <= 0.8


@pytest.mark.parametrize("pauses", [[1.1] * 245, [108] * 400], ids=["at once", "over twelve hours"])
def test_an_ordinary_days_strangers_cost_nothing(monkeypatch, pauses):
    assert set(shares_of(pauses, monkeypatch)) == {1}


@pytest.mark.parametrize("by_hand", [{"threshold": 0.4}, {}], ids=["by hand", "budget"])
def test_a_flooded_door_admits_only_clear_matches_until_it_is_forgiven(tmp_path, new_gallery, new_key, by_hand):
    with Server(tmp_path) as server:
        api = new_gallery(server, features="vectors", **by_hand)
        for number in range(100):
            api.enroll(str(number), face(number))
        door = new_key(api, "door", galleries=[api.gallery])
        path = f"/v1/doors/{door.issued['door']}"
        blends = (face(1, 1) + weight * face(500) for weight in np.arange(2.5, 0, -0.05))
        barely = next(
            one
            for one in blends
            if checked(api.send_faces(f"/v1/identify?door={door.issued['door']}", [one]))["person"]
        )
        statuses = [door.send_faces("/v1/identify", [face(1000 + number)]).status_code for number in range(600)]
        assert (set(statuses[:60]), set(statuses[300:])) == ({200}, {429})
        assert_problem(door.send_faces("/v1/identify", [barely]), 429, "too_many_attempts")
        assert door.who(face(2)) == "2"
        assert checked(api.get(path))["budget_share"] < 0.2
        assert (
            checked(api.get("/v1/events", params={"door": door.issued["door"], "decision": "unknown"}))["total"] < 200
        )
        checked(api.patch(path, json={"mode": "normal"}))
        assert checked(api.get(path))["budget_share"] == 1
