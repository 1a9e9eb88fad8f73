"""What the service asks of PostgreSQL, whatever the server's defaults, directly or through a pooler.

Settings are made in each transaction: PgBouncer refuses start-up options, and may change the session between two.
"""

import time
from typing import Any

from sqlalchemy import URL, Connection, text

LOCK_WAIT_S = 15
_SERVICE, _POOLED_SERVICE = "kcnrc serve", "kcnrc serve (pooled)"
_WATCH_S = 3.5  # Longer than any pause in a service's background queries.
_DEFAULT_ARGUMENTS = {
    "application_name": "kcnrc",
    "connect_timeout": 3,
    "tcp_user_timeout": 5000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
}
# A frozen replica must not hold the write lock for ever. A limit that the user has set is kept.
_TIMEOUTS = "; ".join(
    f"SELECT set_config('{name}', '{seconds}s', true) WHERE current_setting('{name}') = '0'"
    for name, seconds in (("lock_timeout", LOCK_WAIT_S), ("idle_in_transaction_session_timeout", 60))
)
BEGIN_CONSISTENT_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_TIMEOUTS}"
# Writers take turns, so that row ids and revisions grow in the order of their commits. At a stricter level than
# READ COMMITTED a writer would see the data as it was before its wait.
BEGIN_WRITE = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; {_TIMEOUTS}; "
    "SELECT set_config('synchronous_commit', 'on', true) "
    "WHERE current_setting('synchronous_commit') <> 'remote_apply'; "
    "SELECT pg_advisory_xact_lock(461363409507)"
)
_SERVICE_SESSIONS = text(
    "SELECT application_name = :direct OR coalesce(state_change > now(), true) FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name IN (:direct, :pooled)"
).bindparams(direct=_SERVICE, pooled=_POOLED_SERVICE)


def connect_arguments(url: URL) -> dict[str, Any]:
    """Defaults for what the URL leaves open."""
    return {name: value for name, value in _DEFAULT_ARGUMENTS.items() if name not in url.query}


def configure(connection: Any, _: Any, *, serving: bool) -> None:
    """Sets up a new psycopg connection."""
    connection.autocommit = True
    if pooled := _is_pooled(connection):
        connection.prepare_threshold = None  # The next statement may reach a session that has not prepared it.
    if serving:
        connection.execute(f"SET application_name = '{_POOLED_SERVICE if pooled else _SERVICE}'")


def is_service_running(connection: Connection) -> bool:
    """Whether a service is connected. Call it in a transaction, so that a pooler lends it a session of its own.

    A pooler's sessions keep the name of a service that has stopped, so they count only if they are seen working.
    """
    deadline, pooled = time.monotonic() + _WATCH_S, _is_pooled(connection.connection.driver_connection)
    while not any(working := connection.scalars(_SERVICE_SESSIONS).all()):
        if not (pooled or working) or time.monotonic() > deadline:
            return False
        time.sleep(0.1)
        connection.exec_driver_sql("SELECT pg_stat_clear_snapshot()")
    return True


def _is_pooled(connection: Any) -> bool:
    """Detects a pooler, which greets its clients with a made-up process id."""
    (process,) = connection.execute("SELECT pg_backend_pid()", prepare=False).fetchone()
    return bool(process != connection.info.backend_pid)
