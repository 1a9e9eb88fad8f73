"""Enrolling and trying faces."""

import pytest
from PIL import Image
from playwright.sync_api import expect

from devtools.server import Server, checked
from tests.helpers import camera_frame, opened, saved

PDF = b"%PDF-1.7\n%not a photo"
DIFFERENT_PEOPLE = "They are different people; store the marked photo"
SAME_PERSON = "It is the same person; store the marked photo"
THIS_PERSON = "Add these photos to this person"


@pytest.fixture(scope="module")
def service(tmp_path_factory, weights):
    with Server(tmp_path_factory.mktemp("service"), models_dir=weights) as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def photo(orl):
    return lambda person, number=0: saved(camera_frame(orl[person][number]), quality=92)


def people(api):
    return {one["id"]: (one["name"], len(one["faces"])) for one in checked(api.get("/v1/people"))["items"]}


def tray(user):
    return user.page.get_by_role("list", name="Photos to enrol").get_by_role("listitem")


def test_from_an_empty_gallery_to_a_first_match_by_camera(user, api):
    user.start(api)
    user.sees(f"Nobody is enrolled in the gallery {api.gallery} yet")
    user.looks_over("first-visit")
    user.page.get_by_role("link", name="Enrol someone").press("Enter")
    user.choose(saved(Image.new("L", (99, 99))))
    user.press("Use camera")
    user.press("Take photo")
    expect(user.page.get_by_alt_text("Photo 2")).to_be_visible()
    user.field("Name").fill("Night porter")
    user.field("New groups").fill("staff")
    user.field("Person id").fill("first")
    user.page.keyboard.press("Enter")
    user.sees("Stored 1 photo for first. 1 was left out.")
    user.sees("No face was found")
    expect(user.field("Name")).to_have_value("")
    assert checked(api.get("/v1/people/first"))["groups"] == ["staff"]
    user.looks_over("enrolled")

    user.go("Try it")
    user.press("Use camera")
    user.press("Identify")
    expect(user.region("Result")).to_contain_text("MatchNight porter (first)")
    expect(user.page.get_by_alt_text("The photo that is judged")).to_be_visible()
    expect(user.field("Camera")).to_be_hidden()
    user.looks_over("try")
    user.press("Back to camera")
    expect(user.field("Camera")).to_be_visible()
    expect(user.region("Result")).not_to_contain_text("Match")

    user.field("Camera").evaluate("video => video.srcObject.getTracks()[0].dispatchEvent(new Event('ended'))")
    user.sees("The camera has stopped")
    user.press("Use camera")
    user.press("Identify")
    expect(user.region("Result")).to_contain_text("Match")


def test_an_override_holds_for_one_id_and_one_set_of_photos(user, api, photo):
    api.enroll("e1", photo(0), name="Night porter")
    user.start(api, "Enrol")
    user.choose(photo(0, 2))
    for change in (lambda: user.field("Person id").fill("e3"), lambda: user.choose(photo(0, 6))):
        user.field("Person id").fill("e2")
        user.press("Enrol")
        user.field(DIFFERENT_PEOPLE).check()
        change()
        expect(user.field(DIFFERENT_PEOPLE)).to_have_count(0)
    user.press("Enrol")
    expect(user.field(DIFFERENT_PEOPLE)).not_to_be_checked()
    assert list(people(api)) == ["e1"]

    user.field(DIFFERENT_PEOPLE).check()
    user.press("Enrol")
    user.sees("Stored 1 photo for e2")


def test_an_id_that_is_taken_shows_whose_it_is_and_keeps_their_name(user, api, photo):
    api.enroll("e1", photo(0), name="Night porter")
    user.start(api, "Enrol")
    user.choose(photo(1))
    user.field("Name").fill("Courier")
    user.field("Person id").fill("e1")
    user.page.keyboard.press("Enter")
    user.sees("Nothing was stored: this id belongs to Night porter (e1)")
    expect(user.page.get_by_alt_text("Face of Night porter (e1)")).to_be_visible()
    user.field(THIS_PERSON).check()
    user.press("Enrol")
    user.field(SAME_PERSON).check()
    user.looks_over("enrol-taken")

    user.choose(photo(0, 2))
    expect(user.field(THIS_PERSON)).not_to_be_checked()
    user.field(THIS_PERSON).check()
    user.press("Enrol")
    user.sees("Stored 1 photo for e1. 1 was left out.")
    assert people(api) == {"e1": ("Night porter", 2)}


def test_a_refused_photo_is_marked_and_then_left_out(user, api, photo):
    api.enroll("e1", photo(0), name="Night porter")
    user.start(api, "Enrol")
    user.field("Person id").fill("e2")
    user.choose(PDF, photo(1)[:3000])
    user.press("Enrol")
    user.sees("Each marked photo says what to do")
    expect(tray(user)).to_contain_text(["Choose a whole JPEG"] * 2)
    user.sees_no("image[")

    user.choose(photo(1), photo(0, 2))
    user.press("Enrol")
    expect(tray(user).nth(3)).to_contain_text("already enrolled as:Night porter (e1)")
    expect(tray(user).nth(2)).to_have_text("Remove")
    user.looks_over("enrol-refused")
    user.choose(photo(1, 1))
    user.press("Enrol")
    user.sees("Stored 2 photos for e2. 3 were left out.")
    assert (api.who(photo(1)), api.who(photo(0, 2))) == ("e2", "e1")


def test_counts_are_true_and_a_photo_added_during_a_save_is_kept(user, api, photo):
    user.start(api, "Enrol")
    user.choose(*[photo(2)] * 3)
    user.field("Person id").fill("e1")
    with user.slow("POST", "/v1/enroll") as sent:
        user.press("Enrol")
        sent()
        user.choose(saved(opened(photo(2, 1)), "HEIF"))
    user.sees("Stored 1 photo for e1. 2 were repeats.")
    expect(tray(user)).to_have_count(1)
    expect(user.page.get_by_alt_text("Photo 1")).to_have_js_property("naturalWidth", 640)
    user.field(THIS_PERSON).check()
    user.press("Enrol")
    expect(user.field("Person id")).to_have_value("")
    assert people(api) == {"e1": (None, 2)}


def test_a_result_stands_only_beside_its_own_picture(user, api, photo):
    api.enroll("e1", photo(0))
    user.start(api, "Try it")
    with user.slow("POST", "/v1/identify") as sent:
        user.choose(photo(0))
        sent()
        user.choose(photo(1))
        expect(user.region("Result")).to_contain_text("Unknown")
    assert api.who(photo(0)) == "e1"  # Which takes as long as the late answer would.
    expect(user.region("Result")).to_contain_text("Unknown")

    for photos, words in (([PDF], "This file is not a photo"), ([photo(0)] * 6, "Choose at most 5")):
        user.choose(*photos)
        expect(user.region("Photo").get_by_role("alert")).to_contain_text(words)
        expect(user.region("Result")).to_contain_text("The decision appears here")


def test_a_door_key_for_all_galleries_names_its_door_and_chooses_a_gallery(user, api, new_key, webcam, a_print):
    name, printed = a_print
    api.enroll(name, webcam[name][0])
    door = new_key(api, "door").issued
    user.start(api, key=door["key"])
    expect(user.page.get_by_role("navigation").get_by_role("link")).to_have_text(["Try it"])
    user.sees(f"Looking in the gallery {api.gallery}, as the door {door['door']}")
    user.choose(webcam[name][0].read_bytes())
    expect(user.region("Result")).to_contain_text(f"Match{name}")
    user.choose(printed.read_bytes())
    expect(user.region("Result")).to_contain_text("Not live")
    user.gallery.select_option("default")
    expect(user.region("Result")).to_contain_text("The decision appears here")

    checked(api.delete(f"/v1/keys/{door['id']}"))
    user.choose(printed.read_bytes())
    user.sees("Your key was revoked")


def test_a_print_and_a_learned_face_are_labelled(user, api, webcam, a_print):
    name, printed = a_print
    checked(api.patch(f"/v1/galleries/{api.gallery}", json={"learn": True}))
    api.enroll(name, webcam[name][0])
    for photo in webcam[name][1:]:
        api.identify(photo)
    learned = sum(face["learned"] for face in api.get(f"/v1/people/{name}").json()["faces"])
    assert learned
    user.start(api, "Try it")
    user.choose(printed.read_bytes())
    user.sees("does not seem live")
    user.go("People")
    user.press(name)
    expect(user.page.get_by_text("Learned", exact=True)).to_have_count(learned)
    expect(user.page.get_by_alt_text("An enrolled face")).to_have_count(1)


def test_a_budget_says_what_it_would_do_before_it_is_saved(user, api, photo):
    checked(api.patch(f"/v1/galleries/{api.gallery}", json={"features": "classic"}))  # Which no strict budget suits.
    for person in range(6):
        api.enroll(f"e{person}", photo(person), photo(person, 4), name=f"Guard {person}")
    checked(api.patch(f"/v1/galleries/{api.gallery}", json={"threshold": 0.3}))
    user.start(api, "Model")
    budget = user.field("Admit at most one stranger's attempt in")
    budget.fill("5")
    user.press("Set budget")
    user.sees_beside("Admit at most one stranger's attempt in", "from 10 to 1,000,000,000")
    budget.fill("1000000000")
    user.sees("No budget holds under the hand-set threshold of 0.300")
    user.sees("That would lock out everyone")
    assert "turn away 6 of 6" in user.declines("Set budget")
    assert api.model()["threshold"] == 0.3

    pair = user.rows("Closest pairs").first
    pair.scroll_into_view_if_needed()
    expect(pair.get_by_alt_text("Face of Guard")).to_have_count(2)
    user.looks_over("model")

    budget.fill("2000")
    user.press("Set budget")
    user.sees("The budget is 1 in 2,000")
    model = api.model()
    assert (model["false_accept_rate"], model["threshold_basis"]["source"] == "manual") == (0.0005, False)
    assert f"The threshold would be {model['threshold']:.3f}" in user.questions[-1]
    user.press("Reload model")
    user.sees("is serving")
