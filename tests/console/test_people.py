"""The list of people, and one person's dialog."""

import json

import pytest
from playwright.sync_api import expect

from devtools.server import checked
from tests.console.user import HOSTILE
from tests.helpers import face


@pytest.fixture
def staff(api, orl):
    api.enroll("e1", orl[0][0], name="Night porter", groups=["staff"], consent="Form 12", metadata='{"floor": 3}')
    api.enroll("e2", orl[1][0], name="Courier", groups=["visitors"], active=False)
    return api


def stored(api, person_id, *fields):
    person = checked(api.get(f"/v1/people/{person_id}"))
    return tuple(person[name] for name in fields)


def test_people_are_shown_with_faces_and_can_be_filtered_and_sorted(user, staff, orl):
    staff.enroll(HOSTILE, orl[2][0], name=f"Z {HOSTILE}")
    checked(staff.post("/v1/doors", json={"id": "lab", "name": "Lab", "allowed_groups": ["lab"]}))
    checked(staff.post("/v1/doors", json={"id": "front", "name": "Front door", "allowed_groups": ["staff"]}))
    user.start(staff, "People")
    rows = user.rows("People")
    expect(rows).to_contain_text(["Courier", "Night porter", HOSTILE])
    expect(user.page.get_by_alt_text("Face of")).to_have_count(3)
    user.looks_over("people")
    user.field("Sort by").select_option("First enrolled")
    expect(rows).to_contain_text(["Night porter", "Courier", HOSTILE])
    user.field("Show").select_option("Without access now")
    expect(rows).to_contain_text(["Courier"])
    user.field("Group").select_option("staff")
    user.sees("Nobody fits that")
    user.field("Show").select_option("Everyone")
    user.field("Search by name or id").fill("porter")
    user.sees("1 of 1")

    user.press("Night porter")
    expect(user.field("Consent")).to_have_value("Form 12")
    user.sees("floor")
    for line in ("AdmittedFront door", "RefusedLab · Not in a group"):
        expect(user.region("Doors")).to_contain_text(line)
    user.looks_over("person")
    assert checked(staff.get("/v1/events", params={"type": "face.read", "gallery": staff.gallery}))["total"] == 3


def test_suspending_saves_the_edits_too_and_a_double_click_does_it_once(user, staff):
    user.start(staff, "People")
    user.press("Night porter")
    user.field("Valid until").fill("2099-01-01T12:00")
    user.button("Suspend").dblclick()
    user.sees("Saved. They are suspended.")
    user.button("Reactivate").dispatch_event("click", {"detail": 2})  # As if the reply had beaten the second click.
    assert stored(staff, "e1", "active", "valid_until") == (False, "2099-01-01T11:00:00Z")
    assert user.questions == []

    user.field("Valid until").fill("2098-07-01T12:00")
    user.press("Reactivate")
    user.sees("They are no longer suspended")
    expect(user.button("Suspend")).to_be_focused()
    assert stored(staff, "e1", "active", "valid_until") == (True, "2098-07-01T10:00:00Z")


def test_a_date_that_is_not_whole_or_not_possible_is_refused_beside_its_field(user, staff):
    user.start(staff, "People")
    user.press("Night porter")
    user.field("Valid until").fill("20999-01-01T12:00")
    user.press("Save")
    user.sees_beside("Valid until", "a year of four digits")
    user.field("Valid until").fill("2030-01-01T12:00")
    user.field("Valid from").press_sequentially("0101")
    user.press("Suspend")
    user.sees_beside("Valid from", "Enter a whole date and time")
    user.field("Valid from").fill("2031-01-01T12:00")
    user.press("Save")
    user.sees_beside("Valid until", "This must be later than “Valid from”.")
    assert stored(staff, "e1", "active", "valid_until") == (True, None)


def test_a_colleagues_change_is_shown_and_never_overwritten(user, staff):
    user.start(staff, "People")
    user.sees("Night porter")
    checked(staff.patch("/v1/people/e1", json={"consent": "Form 13"}))
    user.press("Night porter")
    expect(user.field("Consent")).to_have_value("Form 13")

    checked(staff.patch("/v1/people/e1", json={"groups": []}))
    user.field("visitors").check()
    user.field("Name").fill("Day porter")
    user.press("Save")
    user.sees("Not saved: someone else changed “Groups”")
    assert stored(staff, "e1", "name", "groups") == ("Night porter", [])
    expect(user.field("visitors")).not_to_be_checked()
    user.press("Save")
    user.sees("Saved.")
    assert stored(staff, "e1", "name", "groups") == ("Day porter", [])


@pytest.mark.parametrize(("status", "words"), [(None, "Saved."), (503, "The service could not do this")])
def test_a_slow_save_is_reported_and_leaves_the_next_dialog_alone(user, staff, status, words):
    user.start(staff, "People")
    user.press("Night porter")
    with user.slow("PATCH", "/v1/people/e1", status) as sent:
        user.press("Suspend")
        sent()
        user.press("Close")
        user.press("Courier")
    user.sees(f"Night porter (e1): {words}")
    expect(user.page.get_by_role("dialog")).to_have_accessible_name("Courier (e2)")
    expect(user.field("Name")).to_have_value("Courier")


def test_a_misspelt_group_is_queried_and_export_and_erasure_say_what_they_did(user, staff):
    user.start(staff, "People")
    user.press("Night porter")
    for typed, warning in (("Visitors", "is not the group “visitors”"), ("visitors;lab", "Put commas between groups")):
        user.field("New groups").fill(typed)
        user.sees(warning)
        assert warning in user.declines("Save")
    user.field("New groups").fill("visitors, lab")
    user.press("Save")
    user.sees("Saved.")
    assert stored(staff, "e1", "groups") == (["staff", "visitors", "lab"],)

    name, text = user.downloads("Export")
    assert (name, json.loads(text)["person"]["id"]) == (f"person-{staff.gallery}-e1.json", "e1")
    user.press("Remove face 1")
    user.sees("The face is removed")
    expect(user.page.get_by_role("dialog")).to_be_focused()
    assert "cannot be undone" in user.declines("Erase")
    user.press("Erase")
    user.sees("Night porter (e1) is erased.")
    expect(user.rows("People")).to_have_count(1)


def test_an_enroller_can_suspend_but_not_edit(user, staff, new_key):
    user.start(staff, key=new_key(staff, "enroller").issued["key"])
    user.press("Night porter")
    expect(user.field("Name")).not_to_be_editable()
    user.press("Suspend")
    user.sees("They are suspended")
    assert stored(staff, "e1", "active") == (False,)


def test_closing_a_dialog_keeps_the_lists_length_and_the_focus(user, service, new_gallery):
    api = new_gallery(service, features="vectors", threshold=0.5)
    for number in range(55):
        api.enroll(f"p{number:02}", face(number))
    user.start(api, "People")
    user.press("Show more")
    user.press("p54")
    user.press("Suspend")
    user.sees("Saved.")
    user.page.keyboard.press("Escape")
    expect(user.rows("People").last).to_contain_text("Suspended")
    expect(user.rows("People")).to_have_count(55)
    expect(user.button("p54")).to_be_focused()
