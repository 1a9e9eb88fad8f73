import subprocess
import sys

import pytest

import kcnrc
from kcnrc.cpu import usable_cores


def modules_loaded_by(code):
    script = f"{code}\nimport sys; print(*[name for name, module in sys.modules.items() if module])"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_every_export_resolves():
    assert all(getattr(kcnrc, name).__name__ == name for name in kcnrc.__all__)
    with pytest.raises(AttributeError):
        _ = kcnrc.Nothing


def test_estimators_load_no_web_or_vision_library():
    assert not modules_loaded_by("from kcnrc import KCNRC") & {"fastapi", "httpx", "cv2", "PIL", "openvino"}


def test_the_clients_load_no_numerical_library():
    assert not modules_loaded_by("from kcnrc import Client, AsyncClient") & {"numpy", "scipy", "cv2", "fastapi"}


def test_the_runtime_loads_no_telemetry():
    loaded = modules_loaded_by("from kcnrc.vision.runtime import _core; _core()")
    assert "openvino" in loaded
    assert not [name for name in loaded if "telemetry" in name]


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_cores_follow_the_containers_quota(tmp_path, files, limited):
    unlimited = usable_cores(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (1 if limited else unlimited)
