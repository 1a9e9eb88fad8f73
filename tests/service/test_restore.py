"""A restore never gives back what was taken away, whatever state the database is in."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import delete, select, text, update

from devtools.server import Server, checked, environment
from kcnrc.errors import Conflict, Unavailable
from kcnrc.service import backups
from kcnrc.settings import Settings
from kcnrc.store import events, galleries, later_rows, people, scratch, secret, tables
from kcnrc.store.opening import open_database
from tests.helpers import face

NAMES = ("leaver", "barred", "shortened", "trimmed", "bystander")


def live_on(server, back_up):
    """Enrols, backs up, and then takes away something of every kind."""
    api = server.api
    checked(api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.5}))
    checked(api.post("/v1/galleries", json={"id": "annex"}))
    fields = {"groups": ["lab", "hall"], "metadata": {"home": "x", "desk": "y"}}
    faces = [api.enroll(name, face(n), face(n, 1), **fields)["faces"] for n, name in enumerate(NAMES)]
    key = checked(api.post("/v1/keys", json={"name": "stolen", "role": "door"}))
    checked(api.post("/v1/doors", json={"id": "front", "mode": "observe"}))
    hook = checked(api.post("/v1/webhooks", json={"url": f"{server.url}/none", "types": ["compare"]}))
    api.model()
    back_up("first.db")
    api.enroll("newcomer", face(9))
    back_up("second.db")
    checked(api.delete("/v1/people/leaver"))
    checked(api.patch("/v1/people/barred", json={"active": False}))
    shorter = {"valid_until": "2900-01-01T00:00:00Z", "groups": ["hall", "roof"], "metadata": {"desk": "y"}}
    checked(api.patch("/v1/people/shortened", json=shorter))
    checked(api.delete(f"/v1/people/trimmed/faces/{faces[3][0]['id']}"))
    for path in ("galleries/annex", f"keys/{key['id']}", f"webhooks/{hook['id']}"):
        checked(api.delete(f"/v1/{path}"))


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    with Server(folder) as server:
        live_on(server, lambda name: backups.back_up(Settings(data_dir=server.data_dir), folder / name))
    with closing(sqlite3.connect(server.data_dir / "kcnrc.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return folder


@pytest.fixture
def site(history, tmp_path):
    shutil.copytree(history, tmp_path, dirs_exist_ok=True)
    return Settings(data_dir=tmp_path / "data")


def restore(settings, name="first.db"):
    lines = []
    backups.restore(settings, settings.data_dir.parent / name, lines.append, lambda: True, [])
    return "\n".join(lines)


def everyone(settings):
    with closing(open_database(settings)) as database:
        cipher = secret.unlock(settings, database)
        with database.read() as connection:
            default = galleries.find(connection, "default")
            return {one.id: one for one in people.walk(connection, cipher, default.row_id)}


def run(settings, statement):
    with closing(open_database(settings)) as database, database.write() as connection:
        result = connection.execute(statement)
        return result.all() if result.returns_rows else None


def assert_nothing_came_back(settings):
    found = everyone(settings)
    assert found.keys() - {"newcomer"} == set(NAMES) - {"leaver"}
    assert (found["barred"].active, found["bystander"].active) == (False, True)
    assert (found["shortened"].groups, found["shortened"].valid_until.year) == (["hall"], 2900)
    assert len(run(settings, select(tables.faces).where(tables.faces.c.person == found["trimmed"].row_id))) == 1
    assert run(settings, select(tables.galleries.c.id)) == [("default",)]
    assert run(settings, select(tables.keys.c.name).where(tables.keys.c.revoked_at.is_(None))) == [("admin",)]
    assert run(settings, select(tables.webhooks)) == run(settings, select(tables.models)) == []


def assert_locked_down(settings):
    modes = select(*tables.doors.c["mode", "mode_after_lockdown"]).order_by(tables.doors.c.key)
    assert run(settings, modes) == [("lockdown", "normal"), ("lockdown", "observe")]


def assert_moved_aside(settings, report):
    (aside,) = settings.data_dir.glob("kcnrc.db.unreadable-*[0-9]")
    assert str(aside) in report
    assert_locked_down(settings)
    return aside


def spoil_table(settings, *names):
    path = settings.data_dir / "kcnrc.db"
    with closing(sqlite3.connect(path)) as database:
        pages = dict(database.execute("SELECT name, rootpage FROM sqlite_master"))
    for name in names:
        spoil(path, (pages[name] - 1) * 4096, 4096)


def spoil(path, start, length, seed=0):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(random.Random(seed).randbytes(length))


def test_later_removals_and_events_are_kept(tmp_path, database_settings):
    settings = Settings(data_dir=tmp_path / "data", **database_settings)
    with Server(tmp_path, **database_settings) as server:
        live_on(server, lambda name: backups.back_up(settings, tmp_path / name))
        before = checked(server.api.get("/v1/events"))["items"]
        server.stop()
        assert "loses 1 of the people" in restore(settings)
        assert_nothing_came_back(settings)
        assert everyone(settings)["shortened"].metadata == {"desk": "y"}
        server.start()
        assert [server.api.who(face(n, 2)) for n in range(5)] == ["unknown", "denied", *NAMES[2:]]
        server.api.enroll("next", face(20))
        after = checked(server.api.get("/v1/events"))["items"]
    assert {(one["id"], one["sequence"]) for one in before} < {(one["id"], one["sequence"]) for one in after}
    assert everyone(settings)["next"].row_id > max(one["person_ref"] or 0 for one in before)


def test_later_decisions_and_history_are_kept(tmp_path, database_settings, orl, new_key):
    settings = Settings(data_dir=tmp_path / "data", **database_settings)
    with Server(tmp_path, **database_settings) as server:
        api = server.api
        api.enroll("barred", orl[0][0], name="Before")
        door = new_key(api, "door", liveness="off")
        door_path = f"/v1/doors/{door.issued['door']}"
        checked(api.patch(door_path, json={"snapshot_days": 7}))
        unknown_yet, stranger = (door.identify(orl[person][0])["event_id"] for person in (1, 5))
        backups.back_up(settings, tmp_path / "first.db")
        api.enroll("came and went", orl[1][0], allow_lookalike=True)
        checked(api.delete("/v1/people/came and went"))
        checked(api.patch("/v1/people/barred", json={"active": False, "name": "After"}))
        checked(api.post("/v1/schedules", json={"id": "never", "timezone": "UTC", "weekly": {}}))
        checked(api.patch(door_path, json={"allowed_groups": ["staff"], "schedules": {"staff": "never"}}))
        checked(api.post("/v1/lockdown"))
        server.stop()
        if not database_settings:  # With PostgreSQL, a new secret comes from the environment.
            backups.rotate_secret(settings)
        restore(settings)
        server.start()
        rows = [{"person_id": one, "active": True} for one in ("barred", "came and went")]
        outcomes = checked(api.post("/v1/roster", json={"rows": rows}))["rows"]
        assert [one["objections"][0]["reason"] for one in outcomes] == ["conflict", "erased"]
        renamed = checked(api.get("/v1/events?type=person.updated"))["items"][0]
        assert renamed["detail"]["changes"]["name"] == {"from": "Before", "to": "After"}
        assert [api.get(f"/v1/events/{one}/snapshot").status_code for one in (unknown_yet, stranger)] == [404, 200]
        assert [checked(api.get(door_path))[name] for name in ("mode", "schedules")] == ["lockdown", {}]


@pytest.mark.parametrize("purged", [False, True])
def test_the_right_backup_can_follow_the_wrong_one(site, purged):
    if purged:
        run(site, delete(tables.events))
    for name in ("first.db", "first.db", "second.db"):
        restore(site, name)
        assert_nothing_came_back(site)
    assert "newcomer" in everyone(site)


def test_a_newer_backup_brings_its_newer_people(site):
    (site.data_dir / "kcnrc.db").unlink()
    restore(site)
    restore(site, "second.db")
    assert everyone(site).keys() == {*NAMES, "newcomer"}


def test_someone_who_was_erased_between_two_restores_stays_erased(site, tmp_path):
    restore(site)
    with Server(tmp_path) as server:
        server.api.enroll("newcomer", face(9))
        checked(server.api.delete("/v1/people/newcomer"))
    assert "erasure of 'newcomer'" in restore(site, "second.db")
    assert "newcomer" not in everyone(site)


def test_a_backup_of_another_installation_is_restored_whole(site, tmp_path):
    other = Settings(data_dir=tmp_path / "other", secret_key=secret.read(site.data_dir / "secret.key"))
    with closing(open_database(other)) as database:
        cipher = secret.unlock(other, database)
        with database.write() as connection:
            gallery = galleries.add(connection, "default", settings={})
            people.remove(connection, people.save(connection, cipher, gallery.row_id, people.PersonRow("x")).row_id)
            events.add(connection, [events.EventRow("person.erased", "default", person=1)])
    assert "another installation" in restore(other)
    assert everyone(other).keys() == set(NAMES)
    assert_locked_down(other)


def test_a_backup_from_before_two_rotations_is_put_under_the_newest_secret(site):
    old = [backups.rotate_secret(site) for _ in range(2)]
    restore(site)
    for path in old:
        path.unlink()
    assert_nothing_came_back(site)
    with pytest.raises(Unavailable, match="--old-secret"):
        restore(site)


@pytest.mark.parametrize("table", ["events", "people", "keys", "keyring", "sqlite_sequence", None])
def test_a_corrupt_file_is_moved_aside_whole_and_the_doors_are_locked_down(site, table):
    spoil_table(site, table) if table else spoil(site.data_dir / "kcnrc.db", 0, 100)
    corrupt = (site.data_dir / "kcnrc.db").read_bytes()
    with pytest.raises(Conflict, match="--yes"):
        backups.restore(site, site.data_dir.parent / "first.db", print, lambda: False, [])
    assert assert_moved_aside(site, restore(site)).read_bytes() == corrupt
    assert everyone(site).keys() == set(NAMES)


def test_a_value_that_cannot_be_read_leaves_no_half_of_a_comparison(site):
    run(site, text("UPDATE keys SET revoked_at = 'x' WHERE revoked_at IS NOT NULL"))
    assert_moved_aside(site, restore(site))
    assert everyone(site).keys() == set(NAMES)


def test_someone_whose_record_is_damaged_comes_back_whole_but_suspended(site):
    barred = tables.people.c.key == everyone(site)["barred"].row_id
    run(site, update(tables.people).where(barred).values(profile=b"garbled"))
    assert "'barred' comes back suspended" in restore(site)
    assert_nothing_came_back(site)


def test_a_row_hidden_by_damage_is_not_taken_for_erased(site):
    run(site, delete(tables.events))
    path = site.data_dir / "kcnrc.db"
    with closing(sqlite3.connect(path)) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'people'").fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096 + 3)  # The page's count of rows.
        file.write((3).to_bytes(2))
    assert_moved_aside(site, restore(site))
    assert "bystander" in everyone(site)


def test_a_mistyped_secret_does_not_become_the_new_one(site):
    backups.rotate_secret(site)
    with pytest.raises(Unavailable, match="not the one"):
        restore(Settings(data_dir=site.data_dir, secret_key="typo"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("DAMAGE_ROUNDS", 16))))
def test_any_damage_can_be_restored_over(site, seed):
    rng, path = random.Random(seed), site.data_dir / "kcnrc.db"
    size = path.stat().st_size
    for _ in range(rng.choice([1, 1, 5, 40])):
        spoil(path, rng.randrange(size), rng.choice([1, 50, 4096, size // 4]), seed)
    if seed % 4 == 0:
        os.truncate(path, rng.randrange(size))
    if seed % 3 == 0:
        path.with_name("kcnrc.db-wal").write_bytes(rng.randbytes(9000))
    if "cannot be read" in (report := restore(site)):
        assert_moved_aside(site, report)
    else:
        assert everyone(site).keys() == set(NAMES) - {"leaver"}
        assert not everyone(site)["barred"].active
        assert run(site, select(tables.keys.c.name).where(tables.keys.c.revoked_at.is_(None))) == [("admin",)]
    assert "bystander" in everyone(site)
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("lose", [os.unlink, lambda path: os.truncate(path, 0)])
def test_a_lost_database_stops_the_start_until_it_is_restored(site, lose):
    lose(site.data_dir / "kcnrc.db")
    with pytest.raises(Unavailable, match="kcnrc restore"):
        everyone(site)
    said = restore(site)
    assert "is 0 h" in said
    assert "keys revoked since work again" in said
    assert_locked_down(site)
    assert everyone(site).keys() == set(NAMES)


def test_a_lost_database_is_noticed_with_the_secret_in_the_environment(tmp_path):
    settings = Settings(data_dir=tmp_path, secret_key="given")
    with closing(open_database(settings)) as database:
        secret.unlock(settings, database)
    os.truncate(tmp_path / "kcnrc.db", 0)
    with pytest.raises(Unavailable, match="kcnrc restore"):
        open_database(settings)


def test_a_backup_without_a_time_is_dated_by_its_last_event(site, tmp_path):
    run(site, update(tables.events).values(time=datetime(2020, 2, 3, tzinfo=UTC)))
    (site.data_dir / "kcnrc.db").rename(tmp_path / "undated.db")
    assert "last event was on 2020-02-03" in restore(site, "undated.db")


def killed_at(function, tmp_path, *arguments):
    """Runs the command, and kills it as it calls that function."""
    program = (
        f"import os, kcnrc.service.backups; {function} = lambda *_: os.kill(os.getpid(), 9)\n"
        "from kcnrc.cli.main import app; app()"
    )
    result = subprocess.run([sys.executable, "-c", program, *arguments], env=environment(tmp_path), cwd=tmp_path)
    assert result.returncode == -signal.SIGKILL


@pytest.mark.parametrize("arguments", [("restore", "first.db", "--yes"), ("backup", "third.db")])
@pytest.mark.slow
def test_a_killed_command_leaves_no_copy(site, tmp_path, arguments):
    def files():
        return {path for path in tmp_path.rglob("*") if not path.name.endswith(("-wal", "-shm"))}

    before = files()
    killed_at("kcnrc.store.scratch.sync", tmp_path, *arguments)
    if sys.platform != "linux":
        scratch.sweep(tmp_path)
        scratch.sweep(site.data_dir)
    assert files() == before
    assert "newcomer" in everyone(site)


@pytest.mark.parametrize("function", ["kcnrc.store.cipher.Cipher.store", "kcnrc.store.secret.promote_next"])
@pytest.mark.slow
def test_a_first_start_that_was_killed_starts_next_time(tmp_path, function):
    killed_at(function, tmp_path, "serve", "--port", "0")
    settings = Settings(data_dir=tmp_path / "data")
    with closing(open_database(settings)) as database:
        secret.unlock(settings, database)
    assert [path.name for path in settings.data_dir.glob("secret*")] == ["secret.key"]


def test_named_working_files_are_swept_unless_in_use(site):
    (left := site.data_dir / ".kcnrc-scratch-0").write_text("a copy")
    with scratch.named_file(site.data_dir) as (_, in_use):
        everyone(site)
        assert (in_use.exists(), left.exists()) == (True, False)


def test_every_numbered_table_is_accounted_for():
    numbered = {table.name for table in tables.metadata.tables.values() if "key" in table.c}
    carried_over = {"events", "private_changes", "erased_ids", "keys"}
    going_back = {"keyring", "schedules", "door_samples", "liveness_scores"}
    assert numbered - carried_over - going_back == {table.name for table in later_rows.REMOVABLE}
