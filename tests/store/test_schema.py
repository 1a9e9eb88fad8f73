from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import LargeBinary

from kcnrc.errors import Unavailable
from kcnrc.settings import Settings
from kcnrc.store import tables
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.database import SCHEMA_REVISION
from kcnrc.store.opening import open_database
from kcnrc.store.reencryption import ENCRYPTED


@pytest.fixture
def database(tmp_path, database_settings):
    with closing(open_database(Settings(data_dir=tmp_path, **database_settings))) as database:
        yield database


def test_migrations_give_the_declared_tables(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert MigrationContext.configure(connection).get_current_revision() == SCHEMA_REVISION


def test_a_newer_database_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(Unavailable, match="newer release"):
        database.migrate()


def test_a_failed_write_leaves_nothing(database):
    def fail_halfway():
        with database.write() as connection:
            Cipher.unlock(connection, "first")
            raise KeyError

    with pytest.raises(KeyError):
        fail_halfway()
    with database.write() as connection:
        Cipher.unlock(connection, "second")
    with database.write() as connection, pytest.raises(Unavailable, match="secret"):
        Cipher.unlock(connection, "first")


@given(st.binary(), st.integers(0, 1000))
def test_encrypted_values_open_only_unchanged_and_in_their_place(plain, place):
    cipher = Cipher(b"d" * 32, b"k" * 32)
    encrypted = cipher.encrypt(plain, b"here")
    assert cipher.decrypt(encrypted, b"here") == plain
    altered = bytearray(encrypted)
    altered[place % len(encrypted)] ^= 1
    for data, context in ((encrypted, b"there"), (bytes(altered), b"here")):
        with pytest.raises(Damaged):
            cipher.decrypt(data, context)


def test_a_rotation_knows_every_encrypted_column():
    binary = {
        column
        for table in tables.metadata.tables.values()
        for column in table.c
        if isinstance(column.type, LargeBinary)
    }
    encrypted = {column for column in binary if "digest" not in column.name and column.table is not tables.keyring}
    assert encrypted == {column for column, _, _ in ENCRYPTED}
