"""Writes CSV in which users' text stays text."""

import csv
import io
import json
from collections.abc import Callable, Iterable
from typing import Any

BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads UTF-8 as a local code page.
_FORMULA_MARKS = frozenset("=+-@")


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    cells = ([_AS_CELL[type(value)](value) if type(value) in _AS_CELL else value for value in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(cells)
    return text.getvalue()


def _never_a_formula(text: str) -> str:
    return f"'{text}" if text.lstrip()[:1] in _FORMULA_MARKS else text


_as_json = json.JSONEncoder(ensure_ascii=False).encode
_AS_CELL: dict[type, Callable[[Any], str]] = {str: _never_a_formula, dict: _as_json, list: _as_json}
