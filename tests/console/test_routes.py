"""The routes that exist for the console."""

import base64

from PIL import Image

from devtools.server import checked
from tests.helpers import assert_problem, opened, saved


def test_a_forecast_is_what_the_budget_then_gives_and_changes_nothing(api, orl):
    for number, photos in enumerate(orl[:3]):
        api.enroll(f"e{number}", *photos[:2])
    checked(api.post("/v1/doors", json={"id": "front"}))
    checked(api.patch(f"/v1/galleries/{api.gallery}", json={"threshold": 0.3}))
    forecast = checked(api.get("/v1/model/forecast", params={"false_accept_rate": 1e-4}))
    assert api.model()["threshold"] == 0.3
    checked(api.patch(f"/v1/galleries/{api.gallery}", json={"threshold": None, "false_accept_rate": 1e-4}))
    assert forecast["threshold"] == api.model()["threshold"] != 0.3
    assert forecast["doors"] == {"front": checked(api.get("/v1/doors/front"))["threshold"]}
    assert_problem(api.get("/v1/model/forecast", params={"false_accept_rate": 0.5}), 422)


def test_a_thumbnail_is_small_and_upright(api):
    exif = Image.Exif()
    exif[0x0112] = 6  # Turned a quarter.
    thumbnail = checked(api.post("/v1/thumbnail", content=saved(Image.new("RGB", (2000, 1000)), exif=exif)))
    assert thumbnail["size"] == [1000, 2000]
    assert opened(base64.b64decode(thumbnail["jpeg_base64"])).size == (320, 640)
    assert_problem(api.post("/v1/thumbnail", content=b"%PDF-1.7"), 422, "unreadable_image")
    assert_problem(api.post("/v1/thumbnail", json={"vectors": [[1.0, 2.0]]}), 422, "wrong_input")


def test_a_key_learns_only_of_its_own_galleries(api, new_key):
    path = "/v1/keys/me/galleries"
    assert checked(new_key(api, "door", galleries=[api.gallery]).get(path)) == {
        "ids": [api.gallery],
        "home": api.gallery,
    }
    assert {"default", api.gallery} <= set(checked(new_key(api, "door").get(path))["ids"])
    assert_problem(new_key(api, "auditor").get(path), 403)


def test_only_the_consoles_own_files_are_served(api):
    assert api.get("/console/vendor/preact.js").headers["content-type"].startswith("text/javascript")
    for name in ("vendor/README.md", "vendor", "..%2Fsettings.py"):
        assert_problem(api.get(f"/console/{name}"), 404)
