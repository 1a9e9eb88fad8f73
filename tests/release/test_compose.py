"""What `docker compose config` makes of docker-compose.yml. It needs no engine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from kcnrc.settings import Settings
from tests.conftest import needs

ROOT = Path(__file__).parents[2]
COMPOSE = shutil.which("docker-compose", path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
SERVICES = ("kcnrc", "replica-1", "replica-2")


@pytest.fixture
def configured(tmp_path):
    needs(COMPOSE, "docker-compose")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def services(env_file=None, **shell):
        if env_file:
            (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in env_file.items()))
        command = [COMPOSE, "--profile", "replicas", "config", "--format", "json"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **shell}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout)["services"]

    return services


def test_every_setting_in_the_env_file_arrives_but_the_places_of_data(configured):
    given = {f"KCNRC_{name.upper()}": f"./{name}" for name in [*Settings.model_fields, "of_a_later_release"]}
    services = configured(given)
    for name in SERVICES:
        expected = given | {"KCNRC_DATA_DIR": "/data", "KCNRC_MODELS_DIR": "/models"}
        if name != "kcnrc":
            expected["KCNRC_DATABASE_URL"] = "postgresql://postgres@postgres/kcnrc"
        assert {one: services[name]["environment"].get(one) for one in given} == expected
    assert [(one["source"], one["target"]) for one in services["kcnrc"]["volumes"]] == [("data", "/data")]


@pytest.mark.parametrize("with_file", [False, True])
def test_keys_from_the_shell_arrive_and_outrank_the_file(configured, with_file):
    shell = {"KCNRC_ADMIN_KEY": "admin", "KCNRC_SECRET_KEY": "secret", "POSTGRES_PASSWORD": "password"}
    services = configured(dict.fromkeys(shell, "from-the-file") if with_file else None, **shell)
    for name in SERVICES:
        environment = services[name]["environment"]
        assert (environment["KCNRC_ADMIN_KEY"], environment["KCNRC_SECRET_KEY"]) == ("admin", "secret")
    assert services["replica-1"]["environment"]["PGPASSWORD"] == "password"
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == "password"


def test_each_secret_reaches_only_the_services_that_need_it(configured):
    services = configured({"KCNRC_SECRET_KEY": "the-secret", "POSTGRES_PASSWORD": "the-password"})

    def given(value):
        return {name for name, service in services.items() if value in service.get("environment", {}).values()}

    assert given("the-secret") == {*SERVICES, "check-KCNRC_SECRET_KEY-is-set"}
    assert given("the-password") == {"replica-1", "replica-2", "postgres", "check-POSTGRES_PASSWORD-is-set"}
