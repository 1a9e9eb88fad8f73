"""Reads the CSV that an HR system or a spreadsheet saves."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import tzinfo
from itertools import islice
from pathlib import Path

from kcnrc.errors import InvalidInput
from kcnrc.importing.columns import header_score
from kcnrc.importing.dates import DateOrder
from kcnrc.importing.roster import Roster
from kcnrc.importing.rows import Row, cell_text, roster_of

_MOST_TITLE_ROWS = 30


def read_table(
    path: Path,
    *,
    encoding: str | None,
    zone: tzinfo | None,
    order: DateOrder | None,
    metadata_columns: Collection[str] = (),
) -> Roster:
    try:
        headings, rows = _header_and_rows(path, _text(path, encoding))
    except csv.Error as error:
        raise InvalidInput("bad_csv", f"{path} is not valid CSV; is a quote left open? ({error})") from None
    return roster_of(path, headings, rows, zone=zone, order=order, metadata_columns=metadata_columns)


def _text(path: Path, encoding: str | None) -> str:
    data = path.read_bytes()
    try:
        return data.decode(encoding or json.detect_encoding(data))  # Which goes by the byte order mark.
    except (UnicodeError, LookupError):
        cure = 'Save it as "CSV UTF-8", or name its --encoding, such as cp1252.'
        raise InvalidInput("bad_csv", f"{path} is not {encoding or 'UTF-8'} text. {cure}") from None


def _header_and_rows(path: Path, text: str) -> tuple[list[str], list[Row]]:
    """Finds the separator and the header: the early row that has the most known headings, an id among them."""
    lines = io.StringIO(text + "\n", newline="").readlines()  # So that a quote left open on the last line shows too.
    candidates = [
        (header_score(row.cells), separator, place)
        for separator in ",;\t|"
        for place, row in enumerate(_early_rows(lines, separator))
    ]
    score, separator, place = max(candidates, key=lambda candidate: candidate[0], default=(0, ",", 0))
    if not score:
        detail = f"{path} needs a header row with an `id` column, and a `photo`, status or end date column."
        raise InvalidInput("bad_csv", detail)
    header, *rows = islice(_rows(lines, separator), place, None)
    return list(map(cell_text, header.cells)), rows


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
