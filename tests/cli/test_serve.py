import stat

import httpx
import pytest

from devtools.server import ADMIN_KEY, Server
from tests.helpers import assert_problem


def test_answers_survive_a_reload_and_kill_9_without_a_refit(tmp_path, orl, database_settings):
    def answers():
        return [server.api.identify(photos[9]) | {"event_id": None} for photos in orl]

    with Server(tmp_path, **database_settings) as server:
        for number, photos in enumerate(orl[:8]):
            server.api.enroll(f"p{number}", *photos[:5])
        answers()  # From which the look-ups learn.
        before = answers()
        assert {"match", "unknown"} == {answer["decision"] for answer in before}
        server.api.post("/v1/model/reload")
        assert answers() == before
        server.restart(kill=True)
        assert answers() == before
        server.api.enroll("last", orl[12][0])
        server.api.delete("/v1/people/p0")
        server.restart(kill=True)
        assert (server.api.who(orl[12][0]), server.api.who(orl[0][0])) == ("last", "unknown")


def test_the_first_start_is_private_and_encrypted(tmp_path, orl, connect):
    with Server(tmp_path, admin_key=None) as server:
        key = (server.data_dir / "admin.key").read_text().strip()
        assert str(server.data_dir / "admin.key") in server.log.read_text()
        assert_problem(httpx.post(f"{server.url}/v1/identify"), 401, "missing_key")
        assert_problem(server.api.get("/v1/model"), 401, "invalid_key")
        connect(server, key).enroll("id-in-the-clear", orl[0][0], name="name-in-the-clear")
        files = [*server.data_dir.iterdir()]
        assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [server.data_dir, *files])
        stored = b"".join(path.read_bytes() for path in [*files, server.log] if path.name != "admin.key")
        assert not any(plain in stored for plain in (b"in-the-clear", b"JFIF", key.encode()))


def test_a_new_admin_key_in_the_environment_replaces_the_old(tmp_path, connect):
    with Server(tmp_path):
        pass
    with Server(tmp_path, admin_key=ADMIN_KEY + "2") as server:
        assert server.api.get("/v1/model").status_code == 401
        assert connect(server, ADMIN_KEY + "2").model()["people"] == 0


@pytest.mark.slow
def test_a_wrong_or_missing_secret_stops_the_start_and_damages_nothing(tmp_path, orl):
    with Server(tmp_path, secret_key="right") as server:
        server.api.enroll("a", orl[0][0])
    for secret, cause in (("wrong", "not the one"), (None, "is missing")):
        with pytest.raises(RuntimeError, match=cause) as stopped:
            Server(tmp_path, secret_key=secret).start()
        assert "Traceback" not in str(stopped.value)
    with Server(tmp_path, secret_key="right") as server:
        assert server.api.who(orl[0][0]) == "a"


def test_an_sface_gallery_never_falls_back(tmp_path, weights, orl):
    with Server(tmp_path, models_dir=weights) as server:
        server.api.enroll("a", orl[0][0])
        assert server.api.get("/readyz").status_code == 200
    with Server(tmp_path) as server:
        assert server.api.get("/healthz").status_code == 200
        assert_problem(server.api.get("/readyz"), 503, "weights_missing")
        assert_problem(server.api.send_faces("/v1/identify", orl[0][:1]), 503, "weights_missing")
