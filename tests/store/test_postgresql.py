"""The service does not depend on PostgreSQL's defaults, or on a direct connection."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from devtools.postgres import Postgres
from devtools.server import Server, checked, wait_until
from kcnrc.store import events
from kcnrc.store.database import Database, parse_url
from tests.conftest import needs
from tests.helpers import face


def test_a_writer_sees_the_one_before_and_commits_to_disk_whatever_the_defaults(postgres):
    options = "-c default_transaction_isolation=serializable -c synchronous_commit=off -c lock_timeout=9s"
    url = parse_url(postgres.new_database()["database_url"]).update_query_dict({"options": options})

    def count_in_a_write():
        with second.write() as connection:
            return events.newest_sequence(connection)

    with closing(Database(url)) as first, closing(Database(url)) as second, ThreadPoolExecutor(1) as pool:
        first.migrate()
        with first.write() as connection:
            names = ("synchronous_commit", "lock_timeout", "idle_in_transaction_session_timeout")
            assert [connection.exec_driver_sql(f"SHOW {name}").scalar() for name in names] == ["on", "9s", "1min"]
            events.add(connection, [events.EventRow("compare")])
            waiting = pool.submit(count_in_a_write)
            wait_until(lambda: connection.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar())
        assert waiting.result() == 1


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_through_pgbouncer(postgres, tmp_path, kcnrc, mode):
    needs(Postgres.pgbouncer(), "PgBouncer")
    direct = postgres.new_database()
    with postgres.pooled(direct, mode) as pooled:
        with Server(tmp_path, **pooled) as server, ThreadPoolExecutor(6) as pool:
            checked(server.api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.5}))
            list(pool.map(lambda n: server.api.enroll(str(n), face(n)), range(12)))
            assert list(pool.map(lambda n: server.api.who(face(n % 12, 1)), range(60))) == [*map(str, range(12))] * 5
            kcnrc("backup", "backup.db", **pooled)
            for settings in (pooled, direct):
                assert "stop it" in kcnrc("secret", "rotate", exit_code=2, **settings).stderr
        kcnrc("restore", "backup.db", "--yes", **pooled)
