import json
from datetime import UTC, datetime

from devtools.server import ADMIN_KEY, Server


def test_a_door_from_adding_to_removing(kcnrc, tmp_path, connect, orl):
    with Server(tmp_path) as server:

        def run(command, *more, **options):
            return kcnrc(*command.split(), *more, url=server.url, key=ADMIN_KEY, **options)

        def row_of(command, word):
            return next(line for line in run(command).stdout.splitlines() if word in line).split()

        server.api.post("/v1/galleries", json={"id": "annex"})
        connect(server, gallery="annex").enroll("a", orl[0][0])
        (tmp_path / "a.pgm").write_bytes(orl[0][0])
        run("doors add front --name Porch --gallery annex --group x --group y --rotation 90 --mode observe")
        assert " ".join(row_of("doors list", "front")) == "front Porch annex x, y - 90 enforce observe never"
        assert "already" in run("doors add front", exit_code=2).stderr
        run("doors change front --rotation 0 --liveness off")
        shown = json.loads(run("doors show front").stdout)
        assert (shown["rotation"], shown["allowed_groups"], shown["mode"]) == (0, ["x", "y"], "observe")
        assert json.loads(run("identify a.pgm --door front --json", exit_code=4).stdout)["reason"] == "not_in_group"
        run("identify a.pgm --door front --person-id a", exit_code=4)

        door = connect(server, run("keys create --name reader --role door --door front").stdout.strip())
        assert row_of("keys list", "reader")[1:5] == ["reader", "door", "front", "annex"]
        assert "either" in run("doors change front --group x --all-groups", exit_code=2).stderr
        assert "option" in run("doors change front", exit_code=2).stderr
        run("doors change front --all-groups --mode normal")
        assert door.who(orl[0][0]) == "a"
        heard = datetime.fromisoformat(" ".join(row_of("doors list", "front")[-3:-1]) + "Z")
        assert datetime.fromisoformat(shown["created_at"]).replace(microsecond=0) <= heard <= datetime.now(UTC)

        run("doors remove front")
        assert door.get("/v1/keys/me").status_code == 401
        assert "none with that id" in run("doors show front", exit_code=2).stderr
