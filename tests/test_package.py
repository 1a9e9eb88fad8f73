import copy
import inspect
import pickle
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import kcnrc
from kcnrc.errors import KcnrcError


def modules_loaded_by(code):
    script = f"{code}\nimport sys; print(*[name for name, module in sys.modules.items() if module])"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_every_export_resolves():
    assert all(getattr(kcnrc, name).__name__ == name for name in kcnrc.__all__)
    with pytest.raises(AttributeError):
        _ = kcnrc.Nothing


def test_every_error_pickles_and_copies():
    import kcnrc.api.app  # noqa: F401  Defines the subclasses that have an `__init__` of their own.

    kinds = [KcnrcError]
    for kind in kinds:
        kinds += kind.__subclasses__()
        parameters = inspect.signature(kind).parameters.values()
        error = kind(*(one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD))
        error.extra["retry_after"] = 3
        for twin in (pickle.loads(pickle.dumps(error)), copy.copy(error), copy.deepcopy(error)):
            assert (type(twin), str(twin), vars(twin)) == (kind, error.detail, vars(error))
    assert "Damaged" in [kind.__name__ for kind in kinds]


@pytest.mark.parametrize(
    ("platform", "release", "wanted"),
    [
        ("darwin", "22.6.0", False),
        ("darwin", "23.0.0", False),
        ("darwin", "24.6.0", True),
        ("darwin", "25.1.0", True),
        ("linux", "5.14.0-423.el9.x86_64", True),
    ],
)
def test_faiss_is_required_only_where_it_has_a_wheel(platform, release, wanted):
    root = Path(__file__).parents[1]
    lists = [(root / name).read_text().splitlines() for name in ("requirements.txt", "requirements-dev.txt")]
    for lines in (*lists, tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]):
        (faiss,) = (Requirement(line) for line in lines if line.startswith("faiss"))
        assert faiss.marker.evaluate({"sys_platform": platform, "platform_release": release}) == wanted


def test_estimators_load_no_web_or_vision_library():
    assert not modules_loaded_by("from kcnrc import KCNRC") & {"fastapi", "httpx", "cv2", "PIL", "openvino"}


def test_the_clients_load_no_numerical_library():
    assert not modules_loaded_by("from kcnrc import Client, AsyncClient") & {"numpy", "scipy", "cv2", "fastapi"}


def test_the_runtime_loads_no_telemetry():
    loaded = modules_loaded_by("from kcnrc.vision.runtime import _core; _core()")
    assert "openvino" in loaded
    assert not [name for name in loaded if "telemetry" in name]
