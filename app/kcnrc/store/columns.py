"""Kinds of column that the tables and their migrations share. Changing one would change past migrations."""

from typing import Any

from sqlalchemy import BigInteger, Column, ForeignKey, Integer

RowId = BigInteger().with_variant(Integer, "sqlite")  # SQLite counts up only in an INTEGER column.


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def owned_by(table: str, name: str, *, nullable: bool = False, **options: Any) -> Column[int]:
    """The row is deleted with the one that it names."""
    return Column(name, RowId, ForeignKey(f"{table}.key", ondelete="CASCADE"), nullable=nullable, **options)
