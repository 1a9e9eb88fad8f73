from datetime import UTC, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devtools.server import ADMIN_KEY, Server, checked
from kcnrc import Client
from kcnrc.doors.rules import Rules, authorise, is_open
from kcnrc.people.fields import narrowed
from kcnrc.schemas.schedules import WEEKDAYS, Schedule
from kcnrc.store.people import PersonRow
from tests.helpers import assert_problem, face

ALWAYS = {day: ["00:00-24:00"] for day in WEEKDAYS}


def schedule(weekly, holidays=(), timezone="Europe/Berlin"):
    return Schedule(id="s", name=None, timezone=timezone, weekly=weekly, holidays=list(holidays))


def open_hours(hours, start):
    """How long it is open in the three days from that UTC date."""
    first = datetime.fromisoformat(start).replace(tzinfo=UTC)
    return sum(is_open(hours, first + timedelta(minutes=15 * step)) for step in range(3 * 96)) / 4


@pytest.mark.parametrize(
    ("moment", "expected"),
    [
        ("2027-01-08T21:59:59+01:00", False),
        ("2027-01-08T22:00:00+01:00", True),
        ("2027-01-09T05:59:59+01:00", True),
        ("2027-01-09T06:00:00+01:00", False),
        ("2027-01-08T03:00:00+01:00", False),
        ("2027-07-09T20:00:00+00:00", True),
        ("2027-12-24T23:59:00+01:00", True),
        ("2027-12-25T00:00:00+01:00", False),
        ("2027-12-31T23:00:00+01:00", False),
        ("2028-01-01T01:00:00+01:00", False),
    ],
)
def test_a_night_belongs_to_the_day_on_which_it_starts(moment, expected):
    nights = schedule({"fri": ["22:00-06:00"]}, ["2027-12-25", "2027-12-31"])
    assert is_open(nights, datetime.fromisoformat(moment)) == expected


def test_both_changes_of_the_clocks():
    night, small_hours = schedule({"sat": ["22:00-06:00"]}), schedule({"sun": ["02:00-03:00"]})
    saturdays = ("2027-03-20", "2027-03-27", "2027-10-30")
    assert [open_hours(night, day) for day in saturdays] == [8, 7, 9]
    assert [open_hours(small_hours, day) for day in saturdays] == [1, 0, 2]


@given(
    st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC)),
    st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    st.lists(st.times().map("{:%H:%M}".format), min_size=2, max_size=2, unique=True),
)
def test_two_shifts_that_share_the_day_leave_no_gap_and_no_overlap(moment, zone, times):
    shifts = [schedule({day: ["-".join(pair)] for day in WEEKDAYS}, (), zone) for pair in (times, times[::-1])]
    assert sum(is_open(shift, moment) for shift in shifts) == 1


@pytest.mark.parametrize(
    ("allowed", "groups", "reason"),
    [
        (None, [], "not_in_group"),
        (["cleaners", "staff"], [], "not_in_group"),
        (["cleaners", "staff"], ["Cleaners", "parking"], "not_in_group"),
        (["cleaners", "staff"], ["cleaners", "staff"], None),
        (["cleaners"], ["cleaners", "staff"], "outside_schedule"),
        (["cleaners", "guards"], ["cleaners", "guards"], None),
        (["lost"], ["lost"], "outside_schedule"),
        (["guards"], ["cleaners"], "not_in_group"),
    ],
)
def test_any_admitted_group_that_is_open_lets_a_person_in(allowed, groups, reason):
    rules = Rules(allowed, schedules={"cleaners": schedule({}), "guards": schedule(ALWAYS), "lost": None})
    assert authorise(PersonRow("a", groups=groups), rules, datetime.now(UTC)) == reason


GROUPS = st.lists(st.sampled_from(["cleaners", "Cleaners", "staff", "parking"]), unique=True)
MOMENTS = st.datetimes(datetime(2027, 1, 4), datetime(2027, 1, 11), timezones=st.just(UTC))
DAYS = st.frozensets(st.sampled_from(WEEKDAYS))


@settings(max_examples=400)
@given(
    st.builds(PersonRow, st.just("a"), groups=GROUPS, valid_until=st.none() | MOMENTS, active=st.just(True)),
    st.fixed_dictionaries({}, optional={"groups": GROUPS, "valid_from": MOMENTS, "valid_until": MOMENTS}),
    st.none() | GROUPS,
    st.dictionaries(st.sampled_from(["cleaners", "staff"]), st.tuples(DAYS, DAYS)),
    MOMENTS,
)
def test_fewer_groups_a_shorter_date_or_a_narrower_schedule_admit_nobody(person, limits, allowed, days, moment):
    wide = {group: schedule({day: ["06:00-04:00"] for day in own}) for group, (own, _) in days.items()}
    narrow = {group: schedule({day: ["08:00-02:00"] for day in own & kept}) for group, (own, kept) in days.items()}
    if authorise(person, Rules(allowed, schedules=wide), moment):
        for hours in (wide, narrow):
            assert authorise(narrowed(person, limits), Rules(allowed, schedules=hours), moment)


def test_a_door_follows_its_schedules_and_says_who_may_pass(server, vectors, new_key, kcnrc):
    name, door = vectors.gallery, new_key(vectors, "door", galleries=[vectors.gallery])
    door_id, run = door.issued["door"], partial(kcnrc, url=server.url, key=ADMIN_KEY)
    vectors.enroll("a", face(1), groups=["cleaners"])
    run("schedules", "add", name, "--timezone", "Pacific/Kiritimati", "--hours", "sat-fri=00:00-24:00")
    assert "allowed_groups" in run("doors", "change", door_id, "--schedule", f"cleaners={name}", exit_code=2).stderr
    run("doors", "change", door_id, "--group", "cleaners", "--group", "guards", "--schedule", f"cleaners={name}")
    assert "allowed_groups" in run("doors", "change", door_id, "--all-groups", exit_code=2).stderr
    run("doors", "change", door_id, "--schedule", f"guards={name}")
    assert door.who(face(1, 1)) == "a"

    today = datetime.now(ZoneInfo("Pacific/Kiritimati")).date()
    run("schedules", "change", name, "--holiday", today, "--holiday", today + timedelta(days=1))
    assert door.identify(face(1, 1))["reason"] == "outside_schedule"
    assert vectors.who(face(1, 1)) == "a"
    with Client(server.url, ADMIN_KEY, gallery=name) as client:
        client.create_door(f"{name}-lab", allowed_groups=["lab"])
        assert [one.reason for one in client.access("a").doors] == ["outside_schedule", "not_in_group"]
        later = client.access("a", datetime.now(UTC) + timedelta(days=4))
        assert [(one.door, one.admitted) for one in later.doors] == [(door_id, True), (f"{name}-lab", False)]
        client.erase_face("a", client.person("a").faces[0].id)
        assert client.access("a", later.at).doors[0].reason == "no_usable_face"
        assert client.events(type="schedule.updated", gallery=None).items[0].detail["changes"]["holidays"]["from"] == []

    assert door_id in run("schedules", "remove", name, exit_code=2).stderr
    run("doors", "change", door_id, "--schedule", "cleaners=none", "--schedule", "guards=none")
    run("schedules", "remove", name)


@pytest.mark.parametrize(
    ("fields", "naming"),
    [
        ({"timezone": "Berlin"}, "timezone"),
        ({"timezone": "../../etc/passwd"}, "timezone"),
        ({"weekly": {"monday": ["08:00-18:00"]}}, "weekly"),
        ({"weekly": {"mon": ["8-18"]}}, "08:00-18:00"),
        ({"weekly": {"mon": ["08:00-25:00"]}}, "weekly.mon"),
        ({"weekly": {"mon": ["00:00-00:00"]}}, "00:00-24:00"),
        ({"holidays": ["2027-02-30"]}, "holidays"),
        ({"holidays": [20271225]}, "holidays"),
    ],
)
def test_a_schedule_that_could_be_misread_is_refused(server, fields, naming):
    body = {"id": "wrong", "timezone": "UTC", "weekly": ALWAYS} | fields
    assert_problem(server.api.post("/v1/schedules", json=body), 422, naming=naming)


def test_a_door_refuses_a_schedule_that_would_hold_for_nobody(server, vectors, new_key):
    name = vectors.gallery
    checked(server.api.post("/v1/schedules", json={"id": name, "timezone": "UTC", "weekly": {}}))
    for schedules in ({"cleaners": "absent"}, {"cleaner": name}):
        door = {"id": name, "allowed_groups": ["cleaners"], "schedules": schedules}
        assert_problem(vectors.post("/v1/doors", json=door), 422, naming="schedules")
    limited = new_key(vectors, "admin", galleries=[name])
    assert_problem(limited.patch(f"/v1/schedules/{name}", json={"weekly": ALWAYS}), 403)


def test_a_lockdown_holds_at_every_door_and_replica_until_it_is_lifted(tmp_path, database_settings, connect, kcnrc):
    with Server(tmp_path, **database_settings) as one, Server(tmp_path, **database_settings) as other:
        checked(one.api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.4}))
        one.api.enroll("a", face(1))

        def door(door_id, mode="normal"):
            checked(one.api.post("/v1/doors", json={"id": door_id, "mode": mode}))
            return connect(
                other, checked(one.api.post("/v1/keys", json={"name": "k", "role": "door", "door": door_id}))["key"]
            )

        doors = [door("front"), door("side", "observe"), door("vault", "lockdown")]
        for _ in range(2):
            kcnrc("lockdown", url=one.url, key=ADMIN_KEY)
        doors += [door("new")]
        assert {each.identify(face(1))["reason"] for each in doors} == {"lockdown"}
        assert_problem(doors[0].delete("/v1/lockdown"), 403)
        assert "Still locked down: vault." in kcnrc("lockdown", "--lift", url=one.url, key=ADMIN_KEY).stdout
        modes = [each["mode"] for each in checked(other.api.get("/v1/doors"))["items"]]
        assert (modes, doors[0].who(face(1))) == (["normal", "observe", "lockdown", "normal"], "a")
