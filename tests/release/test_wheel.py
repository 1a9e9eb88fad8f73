"""The wheel, installed outside the checkout with only the dependencies that it declares."""

import json
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from devtools.server import ADMIN_KEY, Api, environment, free_port, is_listening, wait_until
from kcnrc import __version__

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def run(*command, exit_code=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == exit_code, result.stdout + result.stderr
    return result.stdout


def pip(*arguments):
    run(sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-index", "--quiet")


def link_dependencies(package, site):
    """Lends `site` what the package requires from this environment, in place of downloading it again."""
    waiting, seen = [(package, "")], set()
    while waiting:
        needing, extra = waiting.pop()
        for requirement in map(Requirement, needing.requires or []):
            if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
                continue
            needed = distribution(requirement.name)
            assert requirement.specifier.contains(needed.version, prereleases=True), requirement
            for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(needed.locate_file(top))
            new = {(needed.name, one) for one in ("", *requirement.extras)} - seen
            seen |= new
            waiting += [(needed, one) for _, one in new]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    pip("wheel", ROOT, "--no-build-isolation", "--wheel-dir", folder)
    (built,) = folder.iterdir()
    return built


@pytest.fixture
def installed(wheel, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    pip("--python", home / "bin/python", "install", "--no-compile", "--ignore-installed", wheel)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    link_dependencies(Distribution.at(site / f"kcnrc-{__version__}.dist-info"), site)
    return home


def test_the_wheel_has_the_version_and_every_file_of_the_package(wheel):
    assert wheel.name == f"kcnrc-{__version__}-py3-none-any.whl"
    app = ROOT / "app"
    files = {str(path.relative_to(app)) for path in app.glob("kcnrc/**/*.*") if "__pycache__" not in path.parts}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files


def test_the_installed_copy_enrols_identifies_and_serves_the_console(installed, tmp_path, weights, webcam):
    port = free_port()
    url, kcnrc = f"http://127.0.0.1:{port}", installed / "bin/kcnrc"
    settings = environment(tmp_path, models_dir=weights, url=url, key=ADMIN_KEY)
    outside = {"cwd": tmp_path, "env": {name: value for name, value in settings.items() if name != "PYTHONPATH"}}

    code = "import kcnrc, sys; print(*kcnrc.__path__, *sys.path, sep='\\n')"
    package, *search_path = map(Path, run(installed / "bin/python", "-P", "-c", code, **outside).splitlines())
    assert package.resolve().is_relative_to(installed.resolve())
    assert not [path for path in search_path if path.is_relative_to(ROOT)]
    assert str(installed / "bin/python") in kcnrc.read_text()
    assert run(kcnrc, "--version", **outside) == f"kcnrc {__version__}\n"

    member, stranger, *_ = webcam.values()
    (tmp_path / "staff.csv").write_text(f"id,photo\ne1042,{member[0]}\n")
    log = tmp_path / "log"
    with log.open("wb") as output:
        service = subprocess.Popen([kcnrc, "serve", "--port", str(port)], stdout=output, stderr=output, **outside)
    try:
        wait_until(lambda: is_listening(port) or service.poll() is not None, seconds=120)
        assert service.poll() is None, log.read_text()
        run(kcnrc, "enroll", "staff.csv", **outside)
        door_key = run(kcnrc, "keys", "create", "--name", "Front", "--role", "door", **outside).strip()
        answer = json.loads(run(kcnrc, "identify", member[1], "--key", door_key, "--json", **outside))
        assert (answer["person"]["id"], answer["liveness"], answer["model"]["features"]) == ("e1042", "live", "sface")
        with Api(url, door_key) as door:
            assert door.who(stranger[0]) == "unknown"
            page = door.get("/")
            assets = re.findall(r'(?:src|href)="([^"]+\.(?:js|css))"', page.text)
            assert assets
            assert {door.get(path).status_code for path in (*assets, "/docs")} == {200}
    finally:
        service.terminate()
        service.wait(60)
    assert "Traceback" not in log.read_text()
