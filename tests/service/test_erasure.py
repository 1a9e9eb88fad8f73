import sqlite3
from contextlib import closing

import pytest

from devtools.server import Server, wait_until


@pytest.mark.parametrize("copies", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_no_file_keeps_anything_of_an_erased_person(tmp_path, orl, copies):
    """One copy of the others' photos is refitted on the spot, and three in the background."""

    def leftovers():
        files = b"".join(path.read_bytes() for path in [*server.data_dir.rglob("*"), server.log])
        return [piece for piece in pieces if piece in files]

    with Server(tmp_path) as server:
        api = server.api
        api.enroll("id-to-erase", *orl[0], name="name-to-erase")
        for copy in range(copies):
            for number, photos in enumerate(orl[1:]):
                api.enroll(f"p{number}", *[photo + b" " * copy for photo in photos])
        assert api.who(orl[0][0]) == "id-to-erase"
        with closing(sqlite3.connect(server.data_dir / "kcnrc.db")) as database:
            stored = database.execute(
                "SELECT vector FROM faces WHERE person = 1 UNION ALL SELECT profile FROM people WHERE key = 1 "
                "UNION ALL SELECT jpeg FROM crops JOIN faces ON key = face WHERE person = 1 "
                "UNION ALL SELECT arrays FROM models"
            ).fetchall()
        pieces = [blob[start : start + 24] for (blob,) in stored for start in range(0, len(blob) - 24, 400)]
        assert len(leftovers()) > 0.9 * len(pieces)
        pieces += [b"id-to-erase", b"name-to-erase"]

        assert api.delete("/v1/people/id-to-erase").json()["erasure"] == ("complete" if copies == 1 else "pending")
        assert api.who(orl[0][0]) == "unknown"
        wait_until(lambda: not api.model()["erasure_pending"])
        assert leftovers() == []
