import itertools
import os
import subprocess
import sys
from contextlib import ExitStack, chdir

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from devtools import sample_photos
from devtools.faces import FACE_SETS, WEIGHTS, packaged_orl, people_of
from devtools.postgres import Postgres
from devtools.server import ADMIN_KEY, Api, Server, checked, environment
from kcnrc.cli.main import app

os.environ["SCIPY_ARRAY_API"] = "1"  # Or scikit-learn skips one of its estimator checks.
# For the processes that start from here: BLAS's idle threads would spin, and each would compile the package again.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
_gallery_numbers = itertools.count()


def pytest_itemcollected(item):
    """Whatever uses PostgreSQL is slow: by its fixture, or by a parameter that leads to it."""
    if "postgres" in item.fixturenames or "postgresql" in item.name:
        item.add_marker("slow")


def needs(present, what):
    if not present:
        (pytest.fail if os.environ.get("FORBID_SKIPS") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def weights():
    needs(any(WEIGHTS.glob("*sface*.onnx")), "the networks' weights (set WEIGHTS)")
    return WEIGHTS


@pytest.fixture(scope="session")
def face_sets():
    needs(FACE_SETS.is_dir(), "the public face sets (set FACE_SETS)")
    return FACE_SETS


@pytest.fixture(scope="session")
def webcam(face_sets):
    return people_of(face_sets / "webcam")


@pytest.fixture(scope="session")
def a_print(face_sets):
    """The name of one of `webcam`'s people, and a frame in which a print of them is held up."""
    name, frames = next(iter(people_of(face_sets / "prints").items()))
    return name, frames[0]


@pytest.fixture(scope="session")
def orl():
    return list(packaged_orl().values())


@pytest.fixture(scope="session")
def postgres():
    needs(Postgres.programs(), "PostgreSQL's server programs")
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request):
    """Gives the settings for an empty database, of each kind in turn."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgresql" else dict


@pytest.fixture
def database_settings(new_database):
    return new_database()


@pytest.fixture(scope="session")
def server(tmp_path_factory, new_database):
    """Without weights. Tests share it, each in a gallery of its own."""
    with Server(tmp_path_factory.mktemp("server"), **new_database()) as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="session")
def sface_server(tmp_path_factory, weights, new_database):
    with Server(tmp_path_factory.mktemp("sface"), models_dir=weights, **new_database()) as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def new_key(connect):
    """A client with a new key, in the same gallery as the admin client that makes it. `liveness` is for its door."""

    def create(admin, role, liveness=None, **fields):
        issued = checked(admin.post("/v1/keys", json={"name": f"a {role}", "role": role, **fields}))
        if liveness:
            checked(admin.patch(f"/v1/doors/{issued['door']}", json={"liveness": liveness}))
        client = connect(admin, issued["key"], admin.gallery)
        client.issued = issued
        return client

    return create


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda server, key=ADMIN_KEY, gallery=None: stack.enter_context(Api(server.url, key, gallery))


@pytest.fixture
def new_gallery(connect):
    def create(server, **fields):
        name = f"gallery-{next(_gallery_numbers)}"
        checked(server.api.post("/v1/galleries", json={"id": name, **fields}))
        return connect(server, gallery=name)

    return create


@pytest.fixture
def classic(server, new_gallery):
    return new_gallery(server)


@pytest.fixture
def sface(sface_server, new_gallery):
    return new_gallery(sface_server)


@pytest.fixture
def vectors(server, new_gallery):
    return new_gallery(server, features="vectors", threshold=0.4)


@pytest.fixture(scope="session")
def orl_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orl")
    sample_photos.write(folder, {f"s{person}": photos for person, photos in enumerate(packaged_orl().values(), 1)})
    return folder


@pytest.fixture
def kcnrc(tmp_path):
    """Runs a command, and checks its exit code. Keywords become KCNRC_ variables.

    Without `own_process` it borrows this process's environment, folder and streams, so run one at a time.
    """

    def run(*arguments, exit_code=0, own_process=False, **settings):
        words, variables = [*map(str, arguments)], environment(tmp_path, **settings)
        if own_process:
            command = [sys.executable, "-m", "kcnrc", *words]
            result = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
        else:
            with chdir(tmp_path):
                result = CliRunner().invoke(
                    app, words, env=dict.fromkeys(os.environ) | variables, catch_exceptions=False
                )
        assert (result.returncode if own_process else result.exit_code) == exit_code, result.stdout + result.stderr
        return result

    return run
