"""The console in a real Chromium, whose camera shows a file. Set SCREENSHOTS to a folder to keep pictures."""

import os
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from devtools.server import ADMIN_KEY, Server
from tests.conftest import needs
from tests.helpers import camera_frame, saved

HOSTILE = "<img src=x onerror=alert(1)>/1"


@pytest.fixture
def service(request, tmp_path):
    settings = {"models_dir": request.getfixturevalue("weights")} if "weights" in request.fixturenames else {}
    with Server(tmp_path, **settings) as server:
        yield server


@pytest.fixture
def page(service, tmp_path, orl):
    needs(chromium := shutil.which("chromium"), "Chromium on the PATH")
    (camera := tmp_path / "camera.mjpeg").write_bytes(saved(camera_frame(orl[0][0]), quality=92) * 3)
    fake = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=fake) as browser:
        page, problems = browser.new_page(viewport={"width": 1100, "height": 640}, timezone_id="Europe/Berlin"), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and problems.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith((service.url, "blob:", "data:")) or problems.append(request.url),
        )
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else problems.append(dialog))
        page.goto(service.url)
        yield page
    assert problems == []


def sign_in(page, key=ADMIN_KEY):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).press("Enter")


def choose(page, photo):
    page.locator("input[type=file]").set_input_files({"name": "photo", "mimeType": "image/jpeg", "buffer": photo})


def shot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def test_from_an_empty_service_to_a_first_match_by_camera_and_keyboard(page, orl):
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    shot(page, "sign-in")
    sign_in(page)
    go(page, "People")
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()

    go(page, "Enrol")
    choose(page, saved(Image.new("L", (99, 99))))
    press(page, "Use camera")
    press(page, "Take photo")
    expect(page.get_by_alt_text("Photo 2")).to_be_visible()
    page.get_by_label("Person id").fill("first")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Enrolled first with 1 of 2 photos")).to_be_visible()
    expect(page.get_by_text("Photo 1: No face was found")).to_be_visible()
    shot(page, "enrol")

    go(page, "Try it")
    press(page, "Use camera")
    press(page, "Identify")
    expect(page.locator(".verdict")).to_have_text("Match")
    expect(page.locator(".stage rect")).to_be_visible()
    choose(page, saved(camera_frame(orl[1][0])))
    expect(page.locator(".verdict")).to_have_text("Unknown")
    choose(page, b"junk")
    expect(page.get_by_role("alert")).to_contain_text("not an image")
    expect(page.locator(".verdict")).to_have_count(0)


def test_running_a_site(page, service, orl):
    api = service.api
    for number, photos in enumerate(orl[:11]):
        api.enroll(f"e{1040 + number}", *photos[:7], groups=["staff"])
    api.enroll(HOSTILE, orl[11][0], name=HOSTILE)
    sign_in(page)
    choose(page, saved(camera_frame(orl[6][8]), quality=95))
    expect(page.locator(".candidate")).to_have_count(5)
    shot(page, "try")

    go(page, "People")
    page.get_by_label("Search").fill("onerror")
    expect(page.get_by_text("1 of 1")).to_be_visible()
    press(page, HOSTILE)
    expect(page.get_by_alt_text("An enrolled face")).to_be_visible()
    page.get_by_label("Valid until").fill("2099-01-01T12:00")
    press(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    press(page, "Suspend")
    expect(page.get_by_role("button", name="Reactivate")).to_be_visible()
    shot(page, "person")
    (person,) = api.get("/v1/people?search=onerror").json()["items"]
    assert (person["active"], person["valid_until"]) == (False, "2099-01-01T11:00:00Z")
    press(page, "Erase")
    expect(page.get_by_text("Nobody has that")).to_be_visible()

    go(page, "Events")
    expect(page.get_by_text("Live")).to_be_visible()
    api.identify(orl[12][0])
    expect(page.locator("tbody tr").first).to_contain_text("below_threshold")
    shot(page, "events")

    go(page, "Model")
    page.get_by_label("Admit at most").fill("10000")
    press(page, "Set budget")
    expect(page.get_by_text("The new budget holds")).to_be_visible()
    assert api.model()["false_accept_rate"] == 1e-4
    press(page, "Reload model")
    expect(page.get_by_text("is serving")).to_be_visible()
    expect(page.get_by_text("11 genuine")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(8)
    shot(page, "model")

    page.set_viewport_size({"width": 360, "height": 640})
    for name in ("Try it", "Enrol", "People", "Events", "Model", "Keys"):
        go(page, name)
        expect(page.locator("main .card").first).to_be_visible()
        assert page.locator("html").evaluate("element => element.scrollWidth") <= 360
    page.get_by_label("Name").fill("Side door")
    press(page, "Create key")
    key = page.locator("code").inner_text()
    shot(page, "keys-on-a-phone")
    press(page, "Sign out")
    sign_in(page, key)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Try it"])
    api.delete(f"/v1/keys/{api.get('/v1/keys').json()['items'][-1]['id']}")
    choose(page, orl[0][0])
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_print_and_a_learned_face_are_labelled(page, service, weights, webcam, a_print, new_key):
    (name, printed), api = a_print, service.api
    api.patch("/v1/galleries/default", json={"learn": True})
    api.enroll(name, webcam[name][0])
    for photo in webcam[name][1:]:
        api.identify(photo)
    learned = sum(face["learned"] for face in api.get(f"/v1/people/{name}").json()["faces"])
    assert learned
    sign_in(page)
    choose(page, printed.read_bytes())
    expect(page.get_by_text("does not seem live")).to_be_visible()
    go(page, "People")
    press(page, name)
    expect(page.get_by_text("Learned", exact=True)).to_have_count(learned)
    expect(page.get_by_alt_text("An enrolled face")).to_have_count(1)
    shot(page, "learned")
    press(page, "Close")
    press(page, "Sign out")
    sign_in(page, new_key(api, "door").issued["key"])
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Try it"])
    choose(page, printed.read_bytes())
    expect(page.locator(".verdict")).to_have_text("Not live")
    shot(page, "not-live")


def test_the_api_documentation_works_offline(page, service):
    page.goto(f"{service.url}/docs")
    expect(page.get_by_text("/v1/identify").first).to_be_visible()
