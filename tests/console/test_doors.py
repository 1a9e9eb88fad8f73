"""The home screen, a door's set-up, schedules and lockdown."""

import numpy as np
import pytest
from playwright.sync_api import expect

from devtools import controllers, video
from devtools.server import checked, free_port
from tests.helpers import camera_frame


@pytest.fixture(autouse=True)
def no_doors_left(service):
    yield
    for door in checked(service.api.get("/v1/doors"))["items"]:
        checked(service.api.delete(f"/v1/doors/{door['id']}"))


def door(api, door_id="front"):
    return checked(api.get(f"/v1/doors/{door_id}"))


def add_door(api, door_id, **fields):
    checked(api.post("/v1/doors", json={"id": door_id, "liveness": "off", **fields}))


def test_an_installer_is_walked_through_camera_zone_lock_test_and_key(user, api, orl, connect):
    api.enroll("e1", orl[1][0], groups=["staff"])
    frames = [np.roll(np.asarray(camera_frame(orl[0][0])), shift, axis=1) for shift in (0, 4)]
    with video.HttpCamera(frames) as camera, controllers.Controller(controllers.shelly, auth="SHA-256") as lock:
        user.start(api)
        user.page.get_by_role("link", name="Add a door").press("Enter")
        user.field("Name").fill("Front door")
        expect(user.field("Id")).to_have_value("front-door")
        user.field("Id").fill("front door")
        user.field("staff").check()
        user.field("Liveness").select_option("off")
        user.press("Save and continue")
        user.sees_beside("Id", "Use letters a to z, digits and dashes")
        user.looks_over("setup-door")
        user.field("Id").fill("front")
        user.press("Save and continue")

        user.field("Camera address").fill("nonsense")
        user.press("Save and continue")
        user.sees_beside("Camera address", "This must be an address that starts with rtsp://")
        user.field("Camera address").fill(f"http://127.0.0.1:{camera.server_port}/video")
        user.field("User").fill(video.USER)
        user.field("Password").fill(video.PASSWORD)
        user.looks_over("setup-camera")
        user.press("Save and continue")

        user.sees("The face is fit to judge")
        box = user.page.get_by_alt_text("What the camera sees").bounding_box()
        user.page.mouse.move(box["x"] + 1, box["y"] + 1)
        user.page.mouse.down()
        user.page.mouse.move(box["x"] + 0.2 * box["width"], box["y"] + 0.5 * box["height"])
        user.page.mouse.up()
        user.press("Save zone")
        user.sees("The face is outside the zone")
        assert door(api)["zone"] == [0, 0, 0.2, 0.5]
        user.looks_over("setup-preview")
        user.press("Whole picture")
        user.press("Save and continue")

        address = f"http://{lock.url.rpartition('@')[2]}"
        user.field("Lock address").fill(f"{address}/relay")
        user.press("Save and continue")
        user.sees_beside("Lock address", "end the address after the host and port")
        user.field("Lock address").fill(address)
        user.field("User").fill(controllers.USER)
        user.field("Password").fill(controllers.PASSWORD)
        user.looks_over("setup-lock")
        user.press("Save and continue")
        user.sees("This door only observes")
        user.looks_over("setup-test")
        user.press("Switch to normal mode")
        user.sees_no("This door only observes")
        assert lock.calls == []
        user.press("Unlock now")
        user.sees("The lock confirmed")
        assert len(lock.calls) == 1
        user.press("Continue")

        user.press("Create key")
        secret = user.region("New key Front door").get_by_role("code").inner_text()
        user.looks_over("setup-key")
        assert checked(connect(api, secret).get("/v1/keys/me"))["door"] == "front"
        user.press("Finish")
        expect(user.region("Front door")).to_contain_text("CameraWorking")
    expect(user.region("Front door")).to_contain_text("CameraDown")
    assert [door(api)[name] for name in ("gallery", "allowed_groups", "zone")] == [api.gallery, ["staff"], None]


def test_a_guard_sees_decisions_live_and_locks_down(user, api, orl, new_key):
    api.enroll("e1", *orl[0][:3], name="Night porter")
    add_door(api, "front", name="Front door")
    add_door(api, "yard", mode="observe", unlock={"url": f"http://127.0.0.1:{free_port()}/"})
    reader = new_key(api, "door", door="front")
    assert reader.who(orl[0][0]) == "e1"
    user.start(api)
    decisions = user.region("Front door").get_by_role("listitem")
    expect(decisions.first).to_contain_text("MatchNight porter (e1)")
    reader.identify(orl[1][0])
    expect(decisions.first).to_contain_text("UnknownNot recognised")

    api.enroll("e2", *orl[2][:3], name="Courier")
    reader.verify("e1", orl[2][0])
    expect(decisions.first).to_contain_text("Courier (e2) · Not their own badge")

    user.declines("Lock down all doors")
    assert door(api)["mode"] == "normal"
    user.press("Lock down all doors")
    user.sees("everyone is refused at 2 of 2 doors")
    assert reader.who(orl[0][0]) == "denied"
    expect(decisions.first).to_contain_text("The door is in lockdown")
    user.looks_over("lockdown")
    user.press("Lift lockdown")
    expect(user.button("Lock down all doors")).to_be_focused()

    yard = user.region("yard")
    expect(yard.get_by_label("Mode")).to_have_value("observe")
    yard.get_by_label("Mode").select_option("normal")
    yard.get_by_role("button", name="Set mode").press("Enter")
    user.waits_until(lambda: door(api, "yard")["mode"] == "normal")
    assert not checked(api.post("/v1/doors/yard/unlock"))["unlocked"]
    expect(yard).to_contain_text("LockFailed")
    user.looks_over("doors")


def test_a_schedule_is_made_and_given_to_a_group(user, api):
    add_door(api, "front", allowed_groups=["cleaners"])
    user.start(api)
    user.press("Add a schedule")
    user.field("Name").fill("Early shift")
    user.field("Saturday").fill("6 to 9")
    user.press("Save")
    user.sees_beside("Saturday", "This must be hours such as 08:00-18:00")
    user.field("Saturday").fill("06:00 - 09:00")
    user.field("Holidays").fill("20277-12-25")
    user.press("Save")
    user.sees_beside("Holidays", "This must be a date such as")
    user.looks_over("schedule")
    user.field("Holidays").fill("2027-12-25")
    user.press("Save")
    expect(user.rows("Schedules")).to_contain_text(["Sat 06:00-09:00Europe/Berlin1 holiday"])

    user.page.get_by_role("link", name="Settings").press("Enter")
    user.field("Hours for cleaners").select_option("Early shift")
    user.press("Save and continue")
    user.sees("front is saved")
    assert door(api)["schedules"] == {"cleaners": "early-shift"}
    user.go("Doors")
    user.press("Early shift")
    user.press("Delete")
    user.sees("Take this schedule from these doors first: front")
