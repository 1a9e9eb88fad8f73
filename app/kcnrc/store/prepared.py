"""Runs the statements that every attempt or enrolment makes. SQLAlchemy compiles each once, and the driver runs it.

SQLAlchemy's own execution costs several times what these statements cost SQLite.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, Dialect, Insert, Select, Update, exc

Statement = Select[*tuple[Any, ...]] | Insert | Update
_Conversions = list[tuple[Any, Callable[[Any], Any]]]


class Prepared:
    def __init__(self, statement: Statement) -> None:
        """An insert sets the columns that its first call names, which must include those with defaults in Python."""
        self._statement = statement
        self._compiled: dict[str, _Compiled] = {}  # By dialect.

    def __call__(self, connection: Connection, /, **values: Any) -> list[Any]:
        """The rows, if it returns any."""
        compiled = self._for(connection.dialect, values)
        with driver_cursor(connection) as cursor:
            return compiled.rows(cursor.execute(*compiled.bound(values)))

    def for_each(self, connection: Connection, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            bound = list(map(self._for(connection.dialect, rows[0]).bound, rows))
            with driver_cursor(connection) as cursor:
                cursor.executemany(bound[0][0], [parameters for _, parameters in bound])

    def _for(self, dialect: Dialect, values: dict[str, Any]) -> "_Compiled":
        if dialect.name not in self._compiled:
            self._compiled[dialect.name] = _Compiled(self._statement, dialect, list(values))
        return self._compiled[dialect.name]


@contextmanager
def driver_cursor(connection: Connection) -> Iterator[Any]:
    """It fails with SQLAlchemy's errors."""
    dialect, driver = connection.dialect, connection.connection
    try:
        with closing(driver.cursor()) as cursor:
            yield cursor
    except dialect.loaded_dbapi.Error as error:
        if dialect.is_disconnect(error, driver, None):
            with suppress(exc.DBAPIError):  # When SQLAlchemy meets it too, it renews all of its connections.
                connection.exec_driver_sql("SELECT 1")
        raise exc.DBAPIError.instance(None, None, error, dialect.loaded_dbapi.Error) from error


class _Compiled:
    def __init__(self, statement: Statement, dialect: Dialect, names: list[str]) -> None:
        self._dialect = dialect
        self._sql = statement.compile(dialect=dialect, column_keys=names if isinstance(statement, Insert) else None)
        binds = {name: bind for bind, name in self._sql.bind_names.items()}
        self._constants = {name: bind.value for name, bind in binds.items() if not bind.required and name not in names}
        self._takes_lists = any(bind.expanding for bind in binds.values())
        self._to_driver: _Conversions = [
            (name, convert)
            for name, bind in binds.items()
            if not bind.expanding and (convert := bind.type.dialect_impl(dialect).bind_processor(dialect))
        ]
        self._types = [column.type.dialect_impl(dialect) for column in statement.exported_columns]
        self._from_driver: _Conversions | None = None

    def bound(self, given: dict[str, Any]) -> tuple[str, Sequence[Any] | Mapping[str, Any]]:
        values = self._constants | given
        for name, convert in self._to_driver:
            values[name] = convert(values[name])
        if self._takes_lists:
            expanded = self._sql.construct_expanded_state(values)
            return expanded.statement, expanded.positional_parameters if self._sql.positional else expanded.parameters
        order = self._sql.positiontup
        return self._sql.string, values if order is None else [values[name] for name in order]

    def rows(self, cursor: Any) -> list[Any]:
        if not self._types:
            return []
        if self._from_driver is None:  # PostgreSQL's conversions depend on the types that it reports.
            self._from_driver = [
                (place, processor)
                for place, (kind, described) in enumerate(zip(self._types, cursor.description, strict=True))
                if (processor := kind.result_processor(self._dialect, described[1]))
            ]
        rows = list(map(list, cursor.fetchall()))
        for row in rows:
            for place, convert in self._from_driver:
                row[place] = convert(row[place])
        return rows
