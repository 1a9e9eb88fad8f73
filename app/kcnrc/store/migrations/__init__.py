from typing import Any

from alembic import op
from sqlalchemy import Column, Table

from kcnrc.store.columns import RowId


def create_numbered(name: str, *columns: Any) -> Table:
    return op.create_table(name, Column("key", RowId, primary_key=True), *columns, sqlite_autoincrement=True)
