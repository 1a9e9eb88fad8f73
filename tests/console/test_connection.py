"""A service that freezes, restarts or fails, and one behind the shipped proxy."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from devtools.server import ADMIN_KEY, checked, free_port, is_listening, wait_until
from tests.conftest import needs

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def sees_live_event(user, api, door):
    checked(api.post("/v1/doors", json={"id": door}))
    expect(user.rows("Events").first).to_contain_text(f"Door added{door}")
    expect(user.page.get_by_text("Live", exact=True)).to_be_visible()


@pytest.fixture
def proxy(service, tmp_path):
    """nginx with deploy/nginx.conf, changed only in its addresses."""
    nginx = shutil.which("nginx", path=os.pathsep.join([str(ROOT / ".tools/sbin"), os.environ["PATH"]]))
    version = nginx and subprocess.run([nginx, "-v"], capture_output=True, text=True).stderr
    needs(version and [*map(int, re.findall(r"\d+", version)[:3])] >= [1, 27, 3], "nginx 1.27.3 or later")
    port, site = free_port(), (ROOT / "deploy/nginx.conf").read_text()
    site = re.sub(r"replica-\d:8000", f"127.0.0.1:{service.port}", site)
    site = site.replace("listen 8080", f"listen 127.0.0.1:{port}").replace("127.0.0.11", f"127.0.0.1:{free_port()}")
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = tmp_path / "nginx.conf"
    main = f"daemon off; user {tmp_path.owner()} {tmp_path.group()}; pid {tmp_path}/pid; events {{}}"
    config.write_text(f"{main} http {{ access_log off; {folders}\n{site} }}")
    with subprocess.Popen([nginx, "-e", "stderr", "-p", tmp_path, "-c", config]) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def test_a_frozen_service_is_noticed_and_recovered_from(user, service):
    user.start(service.api, "Events")
    sees_live_event(user, service.api, "before")
    service.process.send_signal(signal.SIGSTOP)
    try:
        user.sees("The service is not answering")
        user.sees("Reconnecting")
    finally:
        service.process.send_signal(signal.SIGCONT)
    sees_live_event(user, service.api, "after")
    user.sees_no("The service is not answering")


def test_a_503_signs_nobody_out(user, service):
    user.start(service.api, "People")
    with user.slow("GET", "/v1/keys/me", status=503):
        user.page.reload()
    user.sees("Nobody is enrolled yet")


def test_the_stream_is_live_behind_nginx_and_misses_nothing_over_a_restart(user, service, proxy):
    user.visit(proxy)
    user.sign_in(ADMIN_KEY)
    user.go("Events")
    expect(user.page.get_by_text("Live", exact=True)).to_be_visible()
    sees_live_event(user, service.api, "first")
    service.stop()
    try:
        user.sees("The service is not answering")
        user.sees("Reconnecting")
    finally:
        service.start()
    sees_live_event(user, service.api, "second")
    expect(user.rows("Events")).to_have_count(checked(service.api.get("/v1/events"))["total"])
