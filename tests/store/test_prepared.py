"""A prepared statement gives what SQLAlchemy's own execution gives."""

from contextlib import closing
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import bindparam, delete, exc, insert, select

from kcnrc.settings import Settings
from kcnrc.store import tables
from kcnrc.store.events import EventRow
from kcnrc.store.opening import open_database
from kcnrc.store.prepared import Prepared

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
EVENTS = st.builds(
    EventRow,
    type=TEXT,
    person=st.none() | st.integers(0, 2**63 - 1),
    score=st.none() | st.floats(allow_nan=False),
    detail=st.none() | st.dictionaries(TEXT, st.none() | TEXT | st.lists(st.integers())),
    time=st.datetimes(timezones=st.just(UTC)),
)
INSERT = Prepared(insert(tables.events))
SOME = select(tables.events).where(tables.events.c.id.in_(bindparam("ids", expanding=True))).order_by("key").limit(3)
PREPARED_SOME = Prepared(SOME)


@pytest.fixture
def database(tmp_path, database_settings):
    with closing(open_database(Settings(data_dir=tmp_path, **database_settings))) as database:
        yield database


@given(st.lists(EVENTS, max_size=4))
def test_rows_come_back_as_they_went_in(database, events):
    ids = [event.id for event in events]
    with database.write() as connection:
        connection.execute(delete(tables.events))
        INSERT.for_each(connection, [vars(event) for event in events])
        rows = connection.execute(SOME, {"ids": ids}).all()
        assert PREPARED_SOME(connection, ids=ids) == list(map(list, rows))
    assert [EventRow(**{name: getattr(row, name) for name in vars(EventRow(""))}) for row in rows] == events[:3]


def test_a_failed_write_is_rolled_back_and_shows_no_values(database):
    event = EventRow("a private word")
    with pytest.raises(exc.IntegrityError) as raised, database.write() as connection:
        INSERT.for_each(connection, [vars(event)] * 2)
    assert event.type not in str(raised.value)
    with database.read() as connection:
        assert PREPARED_SOME(connection, ids=[event.id]) == []
