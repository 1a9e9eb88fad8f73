"""What doors keep of their traffic, through a restore, a new secret and an erasure."""

from contextlib import closing

import pytest
from sqlalchemy import delete, select

from devtools.server import Server, checked
from kcnrc.settings import Settings
from kcnrc.store import tables
from kcnrc.store.opening import open_database

NAMES = ("leaver", "trimmed", "bystander")


@pytest.fixture
def site(tmp_path, database_settings, weights, webcam, new_key):
    """A running service whose door has admitted three people."""
    with Server(tmp_path, models_dir=weights, **database_settings) as server:
        door = new_key(server.api, "door")
        for name, photos in zip(NAMES, webcam.values(), strict=False):
            server.api.enroll(name, *photos[:2])
            assert door.who(photos[1]) == name
        yield server


def kept_of(api, name):
    exported = checked(api.get(f"/v1/people/{name}/export"))
    return exported["door_vectors"], exported["liveness_scores"]


def run(server, database_settings, statement):
    settings = Settings(data_dir=server.data_dir, **database_settings)
    with closing(open_database(settings)) as database, database.write() as connection:
        result = connection.execute(statement)
        return result.all() if result.returns_rows else None


def people_in_each_table(server, database_settings):
    return [
        [person for (person,) in run(server, database_settings, select(table.c.person).order_by(table.c.person))]
        for table in (tables.door_samples, tables.liveness_scores)
    ]


@pytest.mark.parametrize("purged", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_restore_keeps_it_but_for_what_was_erased(site, database_settings, kcnrc, purged):
    before = kept_of(site.api, "bystander")
    assert [len(one) for one in before] == [1, 1]
    kcnrc("backup", "before.backup", **database_settings)
    checked(site.api.delete("/v1/people/leaver"))
    wrong_photo = checked(site.api.get("/v1/people/trimmed"))["faces"][0]["id"]
    checked(site.api.delete(f"/v1/people/trimmed/faces/{wrong_photo}"))
    site.stop()
    assert people_in_each_table(site, database_settings) == [[3], [2, 3]]
    if purged:
        run(site, database_settings, delete(tables.events))
    assert "erasure of 'leaver'" in kcnrc("restore", "before.backup", "--yes", **database_settings).stdout
    assert people_in_each_table(site, database_settings) == [[3], [2, 3]]
    site.start()
    assert kept_of(site.api, "bystander") == before


@pytest.mark.slow
def test_a_new_secret_keeps_it_readable(site, database_settings, kcnrc, tmp_path, weights):
    def stored():
        columns = (tables.door_samples.c.vector, tables.liveness_scores.c.score)
        return {bytes(value) for column in columns for (value,) in run(site, database_settings, select(column))}

    before = [kept_of(site.api, name) for name in NAMES]
    site.stop()
    old, new = stored(), {"secret_key": "new"} if database_settings else {}
    kcnrc("secret", "rotate", new_secret_key=new.get("secret_key"), **database_settings)
    assert (len(old), len(stored() - old)) == (6, 6)
    with Server(tmp_path, models_dir=weights, **database_settings | new) as server:
        assert [kept_of(server.api, name) for name in NAMES] == before
        checked(server.api.delete("/v1/people/leaver"))
    assert people_in_each_table(site, database_settings) == [[2, 3], [2, 3]]
