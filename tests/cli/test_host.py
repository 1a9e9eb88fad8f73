import ssl
import subprocess

import httpx
import pytest

from devtools.server import Server, checked


def test_a_lost_admin_key_is_replaced_from_the_host(kcnrc, tmp_path, database_settings, connect):
    with Server(tmp_path, **database_settings) as server:
        api = connect(
            server, kcnrc("keys", "create", "--name", "rescue", "--role", "admin", **database_settings).stdout.strip()
        )
        key_id = api.get("/v1/keys/me").json()["id"]
        assert key_id in kcnrc("keys", "list", **database_settings).stdout
        kcnrc("keys", "revoke", key_id, **database_settings)
        assert api.get("/v1/model").status_code == 401


def test_a_mistyped_data_folder_is_not_backed_up_as_empty(kcnrc):
    assert "holds no database" in kcnrc("backup", "x.db", exit_code=2).stderr


def test_a_backup_moves_from_sqlite_to_postgresql_and_back(kcnrc, tmp_path, postgres, orl):
    def answers(api):
        return [api.identify(photos[1]) | {"event_id": None} for photos in orl[:5]]

    with Server(tmp_path) as server:
        for number in range(4):
            server.api.enroll(f"p{number}", orl[number][0], name="é", valid_until="2999-01-01T00:00:00Z", groups=["g"])
        server.api.delete("/v1/people/p3")
        answers(server.api)  # From which the look-ups learn.
        expected, people = answers(server.api), server.api.get("/v1/people").json()
        assert "leaves out the secret" in kcnrc("backup", "first.db").stdout
    secret = (server.data_dir / "secret.key").read_text().strip()
    assert secret.encode() not in (tmp_path / "first.db").read_bytes()

    moved = postgres.new_database()
    assert "not the one" in kcnrc("restore", "first.db", exit_code=2, **moved).stderr
    moved["secret_key"] = secret
    kcnrc("restore", "first.db", **moved)
    kcnrc("backup", "second.db", **moved)
    back = {"data_dir": tmp_path / "back", "secret_key": secret}
    kcnrc("restore", "second.db", **back)
    for settings in (moved, back):
        with Server(tmp_path, **settings) as server:
            assert (answers(server.api), server.api.get("/v1/people").json()) == (expected, people)
            server.api.enroll("new", orl[9][0])
            assert server.api.get("/v1/events?person_id=new").json()["total"] == 1  # Not p3's history.


def test_a_restore_first_lists_what_it_keeps(kcnrc, tmp_path, database_settings, orl):
    with Server(tmp_path, **database_settings) as server:
        api = server.api
        for number, name in enumerate(("leaver", "barred", "bystander")):
            api.enroll(name, orl[number][0])
        key = checked(api.post("/v1/keys", json={"name": "stolen", "role": "door"}))
        kcnrc("backup", "backup.db", **database_settings)
        api.delete("/v1/people/leaver")
        api.patch("/v1/people/barred", json={"active": False})
        api.delete(f"/v1/keys/{key['id']}")

        listed = kcnrc("restore", "backup.db", exit_code=2, **database_settings).stdout
        assert all(
            line in listed for line in ("erasure of 'leaver'", "suspension of 'barred'", "revocation of key 'stolen'")
        )
        assert "bystander" not in listed
        assert "stop it" in kcnrc("restore", "backup.db", "--yes", exit_code=2, **database_settings).stderr
        assert api.who(orl[0][0]) == "unknown"
        server.stop()
        (tmp_path / "cut.db").write_bytes((tmp_path / "backup.db").read_bytes()[:-8192])
        assert "not a whole backup" in kcnrc("restore", "cut.db", "--yes", exit_code=2, **database_settings).stderr
        kcnrc("restore", "backup.db", "--yes", **database_settings)
        server.start()
        assert [api.who(photos[0]) for photos in orl[:3]] == ["unknown", "denied", "bystander"]


@pytest.mark.slow
def test_the_secret_can_be_rotated(kcnrc, tmp_path, database_settings, orl):
    with Server(tmp_path, **database_settings) as server:
        face = server.api.enroll("a", orl[0][0])["faces"][0]["id"]
        version = server.api.model()["version"]
        kcnrc("backup", "before.db", **database_settings)
        assert "stop it" in kcnrc("secret", "rotate", exit_code=2, **database_settings).stderr
    old = database_settings.get("secret_key") or (server.data_dir / "secret.key").read_text()
    new = {"secret_key": "new"} if database_settings else {}
    kcnrc("secret", "rotate", new_secret_key=new.get("secret_key"), **database_settings)
    refused = kcnrc("serve", exit_code=2, own_process=True, **database_settings | {"secret_key": old})
    assert "not the one" in refused.stderr
    with Server(tmp_path, **database_settings | new) as server:
        assert (server.api.who(orl[0][0]), server.api.model()["version"]) == ("a", version)
        assert server.api.get(f"/v1/people/a/faces/{face}/image").is_success
        server.stop()
        restore = ["restore", "before.db", "--yes"]
        if database_settings:
            assert "--old-secret" in kcnrc(*restore, exit_code=2, **database_settings | new).stderr
            (tmp_path / "old").write_text(old)
            restore += ["--old-secret", "old"]
        else:
            assert (server.data_dir / "secret.key.old.1").read_text() == old
        kcnrc(*restore, **database_settings | new)
        server.start()
        assert server.api.who(orl[0][0]) == "a"
        assert server.api.get(f"/v1/people/a/faces/{face}/image").is_success


def test_tls(tmp_path):
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    with Server(tmp_path, arguments=["--tls-cert", cert, "--tls-key", key]) as server:
        trust = ssl.create_default_context(cafile=cert)
        assert httpx.get(f"https://127.0.0.1:{server.port}/healthz", verify=trust).is_success
