"""When a door's tightened liveness threshold refuses its own people, and is dropped."""

from contextlib import closing

import pytest

from kcnrc.calibration.liveness import SHIPPED_THRESHOLD
from kcnrc.doors.liveness import Liveness, LivenessCheck
from kcnrc.schemas.galleries import GallerySettings
from kcnrc.settings import Settings
from kcnrc.store import doors, galleries, liveness_scores, people, secret
from kcnrc.store.encrypted import Store
from kcnrc.store.opening import open_database
from kcnrc.vision.catalogue import Catalogue

TIGHTENED = SHIPPED_THRESHOLD + 5
LIVE, DIM, SPOOF = TIGHTENED + 5, TIGHTENED - 3, SHIPPED_THRESHOLD - 3


@pytest.fixture
def store(tmp_path):
    settings = Settings(data_dir=tmp_path)
    with closing(open_database(settings)) as database:
        yield Store(database, secret.unlock(settings, database))


@pytest.mark.parametrize(
    ("attempts", "forgets"),
    [
        ([(0, "a", DIM), (1, "b", DIM), (20, "c", DIM)], True),
        ([(0, "a", DIM), (1, "b", DIM), (19.9, "c", DIM)], False),
        ([(0, "a", DIM), (1, "b", DIM), (60, "a", DIM)], False),
        ([(0, "a", DIM), (1, "b", DIM), (2, "a", LIVE), (60, "c", DIM)], False),
        ([(0, "a", SPOOF), (1, "b", SPOOF), (60, "c", SPOOF)], False),
    ],
    ids=["locked out", "too soon", "too few people", "someone passed", "spoofs at any threshold"],
)
def test_a_door_forgets_its_scores_once_they_alone_refuse_three_people_for_20_s(store, tmp_path, attempts, forgets):
    with store.database.write() as connection:
        gallery = galleries.add(connection, "site", settings=GallerySettings().model_dump())
        door = doors.add(connection, id="front", gallery=gallery.id, rotation=0)
        rows = {name: people.save(connection, store.cipher, gallery.row_id, people.PersonRow(name)) for name in "abc"}
    now = -1
    check = LivenessCheck(store, Catalogue(tmp_path), clock=lambda: now)
    for second, name, score in [(-1, "a", LIVE), *attempts]:
        now = second
        check.learn(door, rows[name].row_id, Liveness(score, TIGHTENED, score))
    with store.database.read() as connection:
        assert len(liveness_scores.at(connection, store.cipher, door.row_id)) == (0 if forgets else 1)
