import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from devtools.controllers import Controller
from devtools.server import Api, Server, checked, wait_until
from devtools.video import HttpCamera, shown
from tests.conftest import needs

RULES = Path(__file__).parents[2] / "deploy/alerts.yml"
CASES = Path(__file__).with_name("alert_cases.yml")


def rules():
    return [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [("check", "rules", RULES), ("test", "rules", CASES)], ids=["check", "test"])
def test_promtool_passes_the_rules(arguments):
    needs(shutil.which("promtool"), "promtool")
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "SUCCESS" in result.stdout


def test_every_alert_has_a_case_in_which_it_fires():
    checks = [check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]]
    assert {check["alertname"] for check in checks if "exp_alerts" in check} == {rule["alert"] for rule in rules()}


@pytest.mark.slow
def test_a_real_server_exports_every_series_that_the_rules_select(tmp_path, orl):
    selectors = {found for rule in rules() for found in re.findall(r"(kcnrc_\w+)(?:\{(.*?)\})?", rule["expr"])}
    assert len(selectors) >= 9

    with Server(tmp_path) as server, HttpCamera(shown([], 1)) as camera, Controller(lambda _: (500, "jammed")) as lock:
        unlock = {"type": "http", "url": lock.url}
        checked(server.api.post("/v1/doors", json={"id": "front", "camera": {"url": camera.url()}, "unlock": unlock}))
        assert not checked(server.api.post("/v1/doors/front/unlock"))["unlocked"]
        key = checked(server.api.post("/v1/keys", json={"name": "Front", "role": "door", "door": "front"}))["key"]
        with Api(server.url, key) as door:
            assert door.send_faces("/v1/identify", [orl[0][0]]).status_code == 503  # Liveness has no weights.
            checked(server.api.patch("/v1/doors/front", json={"liveness": "off"}))
            assert door.who(orl[0][0]) == "unknown"

        def exported():
            families = text_string_to_metric_families(server.api.get("/metrics").text)
            return [sample for family in families for sample in family.samples]

        sampled_in_the_background = {"kcnrc_camera_up", "kcnrc_door_last_heard_timestamp_seconds"}
        wait_until(lambda: sampled_in_the_background <= {sample.name for sample in exported()})
        samples = exported()

    for name, matchers in selectors:
        wanted = re.findall(r'(\w+)=~?"(.*?)"', matchers)
        assert any(
            sample.name == name and all(re.fullmatch(value, sample.labels.get(label, "")) for label, value in wanted)
            for sample in samples
        ), f"{name}{{{matchers}}}"
