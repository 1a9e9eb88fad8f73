import shutil
import subprocess
import sys
from pathlib import Path

from kcnrc.cli.serve import _GRACE_S
from kcnrc.settings import Settings
from tests.conftest import needs

UNIT = (Path(__file__).parents[2] / "deploy/kcnrc.service").read_text()
OPTIONS = dict(line.split("=", 1) for line in UNIT.splitlines() if "=" in line and not line.startswith("#"))


def complaints(folder, unit):
    """systemd only warns of an option that it does not know, so its output counts and not just its exit code."""
    needs(shutil.which("systemd-analyze"), "systemd-analyze")
    file = folder / "kcnrc.service"
    file.write_text(unit.replace("/opt/kcnrc/bin/kcnrc", sys.executable))  # The program must exist.
    result = subprocess.run(["systemd-analyze", "verify", file], capture_output=True, text=True)
    own = [line for line in (result.stdout + result.stderr).splitlines() if "kcnrc" in line]
    return own or ([result.stderr] if result.returncode else [])


def test_systemd_accepts_the_unit_with_its_quota_switched_on(tmp_path):
    assert "\n#CPUQuota=" in UNIT
    assert complaints(tmp_path, UNIT.replace("#CPUQuota=", "CPUQuota=")) == []


def test_a_misspelt_option_would_be_noticed(tmp_path):
    assert "ProtectSistem" in "".join(complaints(tmp_path, UNIT.replace("ProtectSystem=", "ProtectSistem=")))


def test_requests_can_finish_when_the_unit_stops():
    assert OPTIONS["KillMode"] == "mixed"
    assert int(OPTIONS["TimeoutStopSec"]) > _GRACE_S


def test_the_folders_are_where_the_unit_may_write(monkeypatch):
    for assignment in OPTIONS["Environment"].split():
        monkeypatch.setenv(*assignment.split("="))
    settings, writable = Settings(), Path("/var/lib", OPTIONS["StateDirectory"])
    assert settings.data_dir == writable
    assert settings.models_dir.is_relative_to(writable)
