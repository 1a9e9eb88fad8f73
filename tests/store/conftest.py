import shutil
import subprocess
import sys

import pytest

from devtools.server import Server, checked


def released_server(release, folder, way, **settings):
    """A server, not yet started, on a copy of the release's data folder or on its restored backup."""
    server = Server(folder, event_retention_days=0, **settings)
    if way == "folder":
        shutil.copytree(release / "data", server.data_dir)
    else:
        server.data_dir.mkdir()
        shutil.copy(release / "data" / "secret.key", server.data_dir)
        # With PostgreSQL the secret is another, from the environment.
        command = ["restore", release / "kcnrc.backup", "--old-secret", server.data_dir / "secret.key"]
        subprocess.run([sys.executable, "-m", "kcnrc", *command], env=server.environment, check=True)
    return server


@pytest.fixture(
    scope="module",
    params=["folder", "backup-into-sqlite", pytest.param("backup-into-postgresql", marks=pytest.mark.slow)],
)
def upgraded(request, tmp_path_factory):
    """A server on what the module's `RELEASED` folder holds."""
    release, folder = request.module.RELEASED, tmp_path_factory.mktemp("upgraded")
    settings = request.getfixturevalue("postgres").new_database() if "postgresql" in request.param else {}
    statistics = next(release.glob("statistics.json"), None)
    with released_server(release, folder, request.param, statistics_file=statistics, **settings) as server:
        server.was_restored = request.param != "folder"
        if server.was_restored:
            assert {door["mode"] for door in listed(server, "doors")} <= {"lockdown"}
            checked(server.api.delete("/v1/lockdown"))
        yield server
    assert "Traceback" not in server.log.read_text()


def listed(server, path, **query):
    return checked(server.api.get(f"/v1/{path}", params={"limit": 1000, **query}))["items"]


def cut_to(old, new):
    """`new` without the fields that were added since."""
    if isinstance(old, dict):
        return {name: cut_to(value, new[name]) for name, value in old.items()}
    return [cut_to(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new
