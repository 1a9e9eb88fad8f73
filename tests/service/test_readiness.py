import resource
from contextlib import closing

import pytest
from sqlalchemy import event

from devtools.server import Server, wait_until
from kcnrc.audit.event_log import EventLog
from kcnrc.settings import Settings
from kcnrc.store import events
from kcnrc.store.opening import open_database


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_an_idle_service_is_not_ready_while_it_cannot_write(tmp_path):
    with Server(tmp_path) as server:
        for limit, status in ((1, 503), (resource.RLIM_INFINITY, 200)):
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            wait_until(lambda expected=status: server.api.get("/readyz").status_code == expected)
            assert {server.api.get("/readyz").status_code for _ in range(20)} == {status}


def test_polling_writes_once_and_leaves_no_trace(tmp_path, database_settings):
    with closing(open_database(Settings(data_dir=tmp_path, **database_settings))) as database:
        log, statements = EventLog(database), []
        with database.read() as connection:
            event.listen(connection.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
        for _ in range(100):
            log.check_writable()
        assert statements.count("COMMIT") == 1
        with log.write() as connection:
            events.add(connection, [events.EventRow("compare")])
        with database.read() as connection:
            assert [row["key"] for row in events.oldest_first(connection, events.Selection(), None, after=-9)] == [1]
