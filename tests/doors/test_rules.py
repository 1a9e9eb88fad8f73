from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from kcnrc.doors.rules import Rules, authorise
from kcnrc.store.people import PersonRow

NOW = datetime(2030, 1, 1, tzinfo=UTC)
moments = st.none() | st.sampled_from([NOW + timedelta(microseconds=step) for step in (-(10**12), -1, 0, 1, 10**12)])
groups = st.lists(st.sampled_from(["staff", "Staff", "cleaners", "職員"]), unique=True)
people = st.builds(
    PersonRow,
    st.just("p"),
    active=st.booleans(),
    groups=groups,
    valid_from=moments,
    valid_until=moments,
    retain_until=moments,
)
any_rules = st.builds(Rules, allowed_groups=st.none() | groups, lockdown=st.booleans())


@settings(max_examples=500)
@given(people, any_rules)
def test_a_person_passes_only_if_nothing_stands_against_them(person, rules):
    ends = [end for end in (person.valid_until, person.retain_until) if end]
    objections = {
        "lockdown": rules.lockdown,
        "suspended": not person.active,
        "not_yet_valid": (person.valid_from or NOW) > NOW,
        "expired": bool(ends) and min(ends) <= NOW,
        "not_in_group": rules.allowed_groups is not None and not any(g in rules.allowed_groups for g in person.groups),
    }
    assert authorise(person, rules, NOW) == next((reason for reason, holds in objections.items() if holds), None)


@settings(max_examples=200)
@given(people, any_rules, groups)
def test_fewer_groups_never_admit_more(person, rules, kept):
    narrower = [group for group in kept if rules.allowed_groups is None or group in rules.allowed_groups]
    assert authorise(person, replace(rules, allowed_groups=narrower), NOW) or not authorise(person, rules, NOW)


@given(any_rules)
def test_a_stranger_is_denied_only_in_lockdown(rules):
    assert authorise(None, rules, NOW) == ("lockdown" if rules.lockdown else None)
