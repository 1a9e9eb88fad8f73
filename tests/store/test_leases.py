from contextlib import closing

import pytest

from kcnrc.settings import Settings
from kcnrc.store import leases, tables
from kcnrc.store.opening import open_database


@pytest.mark.parametrize(("seconds_ago", "is_free"), [(0, False), (-30, False), (61, True), (-3600, True)])
def test_anothers_lease_holds_until_it_runs_out_or_the_clock_is_set_back(
    tmp_path, database_settings, seconds_ago, is_free
):
    with (
        closing(open_database(Settings(data_dir=tmp_path, **database_settings))) as database,
        database.write() as connection,
    ):
        assert leases.take(connection, "camera", 60)
        assert leases.take(connection, "camera", 60)
        taken_at = tables.leases.c.taken_at - seconds_ago
        connection.execute(tables.leases.update().values(holder="another", taken_at=taken_at))
        leases.end(connection, "camera")
        assert leases.take(connection, "camera", 60) == is_free
        assert leases.holders(connection) == {"camera": leases.THIS_REPLICA if is_free else "another"}
