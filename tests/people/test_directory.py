from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtools.server import Server, checked
from kcnrc.doors.rules import Rules, authorise
from kcnrc.people.directory import _Index
from kcnrc.schemas.people import PeopleQuery
from kcnrc.store.people import PersonRow
from tests.helpers import assert_problem, face

NAMES = ["José Manuel Durão Barroso", "Søren Ødegård", "Łukasz O\u2019Brien", "İpek Straße", "李娜", "Ελένη", None]


def ids(api, **query):
    return [one["id"] for one in checked(api.get("/v1/people", params={"gallery": api.gallery} | query))["items"]]


@pytest.fixture
def named(vectors):
    for number, name in enumerate(NAMES):
        vectors.enroll(f"E-{number}", face(number), name=name, groups=["even" if number % 2 == 0 else "odd"])
    return vectors


def test_search_ignores_case_accents_word_order_and_outer_spaces(named):
    for search, found in {
        "barroso jose": [0],
        "  BARROSO,  Jose\u0301 ": [0],
        "odegard soren": [1],
        "obrien lukasz": [2],
        "o'brien": [2],
        "strasse ipek": [3],
        "李": [4],
        "ΕΛΕΝΗ": [5],
        "e-6": [6],
        "jose e-1": [],
        "%": [],
    }.items():
        assert ids(named, search=search) == [f"E-{number}" for number in found], search


def test_filters_sorting_and_pages(named):
    checked(named.patch("/v1/people/E-0", json={"active": False}))
    checked(named.patch("/v1/people/E-2", json={"valid_until": "2020-01-01T00:00:00Z"}))
    assert ids(named, group="even", has_access=True) == ["E-4", "E-6"]
    assert ids(named, has_access=False, search="o") == ["E-0", "E-2"]
    seen, query = [], {"gallery": named.gallery, "sort": "name", "limit": 2}
    while query.get("cursor", True):
        page = checked(named.get("/v1/people", params=query))
        seen, query["cursor"] = seen + [one["id"] for one in page["items"]], page["next"]
        assert page["total"] == 7
    assert seen == [f"E-{number}" for number in (6, 3, 0, 2, 1, 5, 4)]
    assert_problem(named.get("/v1/people", params={"gallery": named.gallery, "sort": "age"}), 422, naming="sort")


def test_groups_are_those_of_people_and_doors(named):
    checked(named.post("/v1/doors", json={"id": named.gallery, "allowed_groups": ["odd", "Lab"]}))
    assert checked(named.get("/v1/groups"))["items"] == [
        {"id": "even", "people": 4, "doors": []},
        {"id": "Lab", "people": 0, "doors": [named.gallery]},
        {"id": "odd", "people": 3, "doors": [named.gallery]},
    ]


def test_a_change_at_one_replica_is_found_at_once_at_another(tmp_path, database_settings, connect):
    with Server(tmp_path, **database_settings) as one, Server(tmp_path, **database_settings) as other:
        checked(one.api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.4}))
        reader = connect(other, gallery="default")
        assert ids(reader, search="ann") == []
        one.api.enroll("a", face(1), name="Ann")
        assert ids(reader, search="ann") == ["a"]
        checked(one.api.patch("/v1/people/a", json={"name": "Bea"}))
        assert (ids(reader, search="ann"), ids(reader, search="bea")) == ([], ["a"])
        checked(one.api.delete("/v1/people/a"))
        assert checked(reader.get("/v1/people"))["total"] == 0


moments = st.none() | st.integers(-3, 3).filter(bool).map(lambda days: datetime.now(UTC) + timedelta(days=days))


@given(st.booleans(), moments, moments, moments)
def test_having_access_means_what_it_means_at_a_door(active, start, end, erasure):
    person, index = PersonRow("a", active=active, valid_from=start, valid_until=end, retain_until=erasure), _Index()
    index.put(person)
    assert bool(index.matching(PeopleQuery(has_access=True))) == (not authorise(person, Rules(), datetime.now(UTC)))


def test_a_save_over_a_colleagues_change_is_refused(named):
    seen = {"active": True, "groups": ["even"], "valid_until": None}
    checked(named.patch("/v1/people/E-0", json={"groups": [], "expected": seen}))
    refused = named.patch("/v1/people/E-0", json={"groups": ["even", "lab"], "expected": seen})
    assert_problem(refused, 409, "changed_meanwhile", "groups")
