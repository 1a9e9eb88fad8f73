"""The console in a real Chromium, whose camera shows a file. Set SCREENSHOTS to a folder to keep pictures."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from devtools.server import Server
from tests.conftest import needs
from tests.console.user import PATIENCE_MS, User
from tests.helpers import camera_frame, saved

expect.set_options(timeout=PATIENCE_MS)


# Not for the whole session, as Playwright keeps an event loop running, which other tests would trip over.
@pytest.fixture(scope="module")
def browser(tmp_path_factory, orl):
    needs(chromium := shutil.which("chromium"), "Chromium on the PATH")
    camera = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    camera.write_bytes(saved(camera_frame(orl[0][0]), quality=92) * 3)
    fake = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=fake) as browser:
        yield browser


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Without weights. A module's tests share it."""
    with Server(tmp_path_factory.mktemp("service")) as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def api(service, new_gallery):
    return new_gallery(service)


@pytest.fixture
def user(browser):
    """Fails the test on a script's error, a breach of the content policy, or a request to another host."""
    options = {"viewport": {"width": 1100, "height": 720}, "timezone_id": "Europe/Berlin", "locale": "en-GB"}
    with browser.new_context(**options, permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(PATIENCE_MS)
        user = User(context.new_page())
        yield user
        user.page.unroute_all(behavior="ignoreErrors")
    assert user.problems == []
