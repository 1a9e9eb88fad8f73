import subprocess
import sys
from pathlib import Path

import pytest

from devtools.server import ADMIN_KEY, Server

# Generated addresses would point anywhere, so each is replaced with a closed port on loopback.
# It must also not revoke the key that it runs with, or every later request would only get 401.
HOOKS = """
import os
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    if case.path == "/v1/webhooks" and isinstance(case.body, dict):
        case.body = case.body | {"url": "http://127.0.0.1:9/"}
    if case.path.startswith("/v1/doors") and isinstance(case.body, dict):
        for device in ("camera", "unlock"):
            if isinstance(case.body.get(device), dict):
                case.body = case.body | {device: case.body[device] | {"url": "http://127.0.0.1:9/"}}
    if case.path == "/v1/keys/{key_id}" and case.path_parameters.get("key_id") == os.environ["OWN_KEY_ID"]:
        case.path_parameters["key_id"] = "other"
"""


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_reply_off_the_schema(tmp_path, database_settings, weights, orl):
    (tmp_path / "hooks.py").write_text(HOOKS)
    # With weights, or a door that enforces liveness would rightly answer 503.
    with Server(tmp_path, models_dir=weights, failed_authentications_per_minute=1e6, **database_settings) as server:
        server.api.enroll("e1042", orl[0][0])
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        command += ["--checks", checks, "--header", f"X-API-Key: {ADMIN_KEY}", "--seed", "0", "--max-examples", "10"]
        command += ["--phases", "examples,coverage,fuzzing", "--exclude-path", "/v1/events/stream"]  # It never ends.
        environment = server.environment | {"SCHEMATHESIS_HOOKS": "hooks", "PYTHONPATH": str(tmp_path)}
        environment["OWN_KEY_ID"] = server.api.get("/v1/keys/me").json()["id"]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-6000:]
        assert {one["url"] for one in server.api.get("/v1/webhooks").json()["items"]} <= {"http://127.0.0.1:9/"}
        doors = server.api.get("/v1/doors").json()["items"]
        addresses = {door[device]["url"] for door in doors for device in ("camera", "unlock") if door[device]}
        assert addresses <= {"http://127.0.0.1:9/…"}
    assert "Traceback" not in server.log.read_text()
