"""Writes CSV in which users' text stays text."""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any

BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads UTF-8 as a local code page.


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value)
    # A spreadsheet would run it as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
