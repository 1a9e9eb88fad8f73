"""Reads the CSV file or workbook that an HR system or a spreadsheet saves."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from itertools import islice
from pathlib import Path

from kcnrc.errors import InvalidInput
from kcnrc.importing.columns import header_score
from kcnrc.importing.dates import DateOrder
from kcnrc.importing.roster import Roster
from kcnrc.importing.rows import Row, cell_text, roster_of
lazy from kcnrc.importing.workbook import read_sheets

_MOST_TITLE_ROWS = 30


def read_table(
    path: Path,
    *,
    encoding: str | None = None,
    zone: tzinfo | None = None,
    order: DateOrder | None = None,
    metadata_columns: Collection[str] = (),
    sheet: str | None = None,
) -> Roster:
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InvalidInput("bad_csv", f"{path} is in a format that cannot be read; save it as .xlsx or CSV.")
    rows = _sheet_rows(path, sheet) if path.suffix.lower() in (".xlsx", ".xlsm") else _csv_rows(path, encoding)
    if (place := _header(rows)[1]) is None:
        detail = f"{path} needs a header row with an `id` column, and a `photo`, status or end date column."
        raise InvalidInput("bad_csv", detail)
    headings = list(map(cell_text, rows[place].cells))
    return roster_of(path, headings, rows[place + 1 :], zone=zone, order=order, metadata_columns=metadata_columns)


def _header(rows: list[Row]) -> tuple[int, int | None]:
    """The score and place of the early row that has the most known headings, an id among them."""
    scores = [header_score(row.cells) for row in rows[:_MOST_TITLE_ROWS]]
    return (best, scores.index(best)) if (best := max(scores, default=0)) else (0, None)


def _sheet_rows(path: Path, chosen: str | None) -> list[Row]:
    rosters = {name: rows for name, rows in read_sheets(path, chosen).items() if _header(rows)[0]}
    if len(rosters) > 1:  # The other may be the leavers, or half of the staff.
        detail = f"{path} has people on the sheets {', '.join(map(repr, rosters))}; choose one with --sheet."
        raise InvalidInput("several_sheets", detail)
    return next(iter(rosters.values()), [])


def _csv_rows(path: Path, encoding: str | None) -> list[Row]:
    if "\0" in (text := _text(path, encoding)):
        raise InvalidInput("bad_csv", f"{path} holds NUL bytes, as a half-saved file does; export it again.")
    # With a line end added, a quote left open on the last line shows too.
    lines = io.StringIO(text + "\n", newline="").readlines()
    separator = max(",;\t|", key=lambda separator: _header(list(_early_rows(lines, separator)))[0])
    try:
        rows = list(_rows(lines, separator))
    except csv.Error as error:
        raise InvalidInput("bad_csv", f"{path} is not valid CSV; is a quote left open? ({error})") from None
    if rows and lines[-1].strip(f' \r\n"{separator}') and not text.endswith("\r"):
        rows[-1] = replace(rows[-1], is_unterminated=True)
    return rows


def _text(path: Path, encoding: str | None) -> str:
    data = path.read_bytes()
    try:
        return data.decode(encoding or json.detect_encoding(data))  # Which goes by the byte order mark.
    except UnicodeError, LookupError:
        cure = 'Save it as "CSV UTF-8", or name its --encoding, such as cp1252.'
        raise InvalidInput("bad_csv", f"{path} is not {encoding or 'UTF-8'} text. {cure}") from None


def _early_rows(lines: list[str], separator: str) -> Iterator[Row]:
    with suppress(csv.Error):  # Under the wrong separator, a good file may be invalid.
        yield from islice(_rows(lines, separator), _MOST_TITLE_ROWS)


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for cells in reader:
        if any(map(cell_text, cells)):
            own_lines = lines[start : reader.line_num]
            runs_on = re.search("[\r\n]", "".join(cells)) and _has_open_quote(own_lines, cells, separator)
            fault = "a quote is left open, so that later rows have run into this one" if runs_on else None
            yield Row(start + 1, cells, fault)
        start = reader.line_num


def _has_open_quote(lines: list[str], cells: list[str], separator: str) -> bool:
    """Tells a row that has swallowed the next ones from a row with a line break in a cell."""
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return any(re.search(r"\n.*\.(jpe?g|png|heic)\b", cell, re.IGNORECASE) for cell in cells)
