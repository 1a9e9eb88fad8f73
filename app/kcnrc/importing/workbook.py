"""Reads an .xlsx workbook into the rows that a CSV export of it would have."""

import re
import warnings
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook

from kcnrc import limits
from kcnrc.errors import InvalidInput, KcnrcError
from kcnrc.importing.rows import Row, cell_text

_EXACT_DIGITS = 15  # A spreadsheet rounds longer numbers.


def read_sheets(path: Path, chosen: str | None) -> dict[str, list[Row]]:
    """The chosen sheet, or all that are visible. Rows that a filter hides count too."""
    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise InvalidInput("bad_workbook", f"{path} unpacks to over {limits.WORKBOOK_BYTES // 2**20} MiB.")
        typed = _cells(path, chosen, results=False)
        has_formulas = any(cell.data_type == "f" for rows in typed.values() for row in rows for cell in row)
        shown = _cells(path, chosen, results=True) if has_formulas else typed
    except (KcnrcError, OSError):
        raise
    except Exception as error:  # openpyxl lets its parsers' many kinds through.
        detail = f"{path} is damaged, cut short or protected by a password; save it again as .xlsx."
        raise InvalidInput("bad_workbook", detail) from error
    return {name: _rows(path, typed[name], shown[name]) for name in typed}


def _cells(path: Path, chosen: str | None, *, results: bool) -> dict[str, list[tuple[Any, ...]]]:
    with (
        warnings.catch_warnings(action="ignore"),  # Of styles and extensions, which do not matter here.
        closing(load_workbook(path, read_only=True, data_only=results, keep_links=False)) as workbook,
    ):
        if chosen not in (None, *workbook.sheetnames):
            raise InvalidInput("bad_option", f"--sheet must be one of {', '.join(map(repr, workbook.sheetnames))}.")
        found = {}
        sheet: Any
        for sheet in workbook.worksheets:
            if sheet.title == chosen or (chosen is None and sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs state too few rows.
                found[sheet.title] = list(sheet.iter_rows())
        return found


def _rows(path: Path, typed: list[tuple[Any, ...]], shown: list[tuple[Any, ...]]) -> list[Row]:
    rows = []
    for line, (formulas, cells) in enumerate(zip(typed, shown, strict=True), 1):
        for formula, cell in zip(formulas, cells, strict=True):
            if formula.data_type == "f" and cell.value is None and cell.data_type == "n":
                detail = f"{path}, cell {formula.coordinate}: its formula has no result; open the file and save it."
                raise InvalidInput("bad_workbook", detail)
        texts = list(map(_text, cells))
        if any(map(cell_text, texts)):
            faults = (f"cell {cell.coordinate} shows {cell.value}" for cell in cells if cell.data_type == "e")
            rows.append(Row(line, texts, next(faults, None)))
    width = max((len(row.cells) for row in rows), default=0)
    return [Row(row.line, row.cells + [""] * (width - len(row.cells)), row.fault) for row in rows]


def _text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case datetime() as moment:
            return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case int() | float() as number if abs(number) < 10**_EXACT_DIGITS and number == int(number):
            # The format 00000 shows 42 as 00042, which is the id that people know.
            return str(int(number)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
        case int() | float() as number:
            return f"{number:.{_EXACT_DIGITS}G}"
    return str(cell.value)
