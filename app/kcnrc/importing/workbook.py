"""Reads an .xlsx workbook into the rows that a CSV export of it would have."""

import re
import warnings
from bisect import bisect_right
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser  # The public readers make every empty cell.

from kcnrc import limits
from kcnrc.errors import InvalidInput, KcnrcError
from kcnrc.importing.rows import Row, cell_text

_EXACT_DIGITS = 15  # A spreadsheet rounds longer numbers.
_Cells = dict[int, dict[int, ReadOnlyCell]]  # Those that hold anything, by row and column.


class _Parser(WorkSheetParser):
    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        if cell["value"] is None and cell["data_type"] == "n" and element.find(FORMULA_TAG) is not None:
            detail = f"Cell {element.get('r')}: its formula has no result; open the file and save it."
            raise InvalidInput("bad_workbook", detail)
        return cell


def read_sheets(path: Path, chosen: str | None) -> dict[str, list[Row]]:
    """The chosen sheet, or all that are visible. Rows that a filter hides count too."""
    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise InvalidInput("bad_workbook", f"{path} unpacks to over {limits.WORKBOOK_BYTES // 2**20} MiB.")
        with (
            warnings.catch_warnings(action="ignore"),  # Of styles and extensions, which do not matter here.
            closing(load_workbook(path, read_only=True, keep_links=False)) as workbook,
        ):
            if chosen not in (None, *workbook.sheetnames):
                detail = f"--sheet must be one of {', '.join(map(repr, workbook.sheetnames))}."
                raise InvalidInput("bad_option", detail)
            wanted = (
                one for one in workbook.worksheets if (one.title == chosen if chosen else one.sheet_state == "visible")
            )
            return {sheet.title: _rows(path, _cells(sheet)) for sheet in wanted}
    except KcnrcError, OSError:
        raise
    except Exception as error:  # openpyxl lets its parsers' many kinds through.
        detail = f"{path} is damaged, cut short or protected by a password; save it again as .xlsx."
        raise InvalidInput("bad_workbook", detail) from error


def _cells(sheet: Any) -> _Cells:
    book, cells = sheet.parent, {}
    with sheet._get_source() as source:
        parser = _Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        for line, row in parser.parse():
            filled = (one for one in row if one["value"] is not None and cell_text(str(one["value"])))
            if own := {one["column"]: ReadOnlyCell(sheet, **one) for one in filled}:
                cells[line] = own
    _fill_merged(cells, parser.merged_cells.mergeCell if parser.merged_cells else [])
    return cells


def _fill_merged(cells: _Cells, areas: list[Any]) -> None:
    """A merged cell holds for each row that it spans. Only the first one stores it."""
    lines, filled_to = sorted(cells), dict[int, int]()
    for area in sorted(areas, key=lambda area: area.min_row):
        column, first = area.min_col, cells.get(area.min_row, {}).get(area.min_col)
        if first and area.min_row > filled_to.get(column, 0):  # Overlapping areas are invalid, and would be slow.
            filled_to[column] = area.max_row
            for line in lines[bisect_right(lines, area.min_row) : bisect_right(lines, area.max_row)]:
                cells[line][column] = first


def _rows(path: Path, cells: _Cells) -> list[Row]:
    columns = sorted({column for own in cells.values() for column in own})
    if len(columns) > limits.WORKBOOK_COLUMNS:
        raise InvalidInput("bad_workbook", f"{path} has a sheet with over {limits.WORKBOOK_COLUMNS} columns in use.")
    rows = []
    for line, own in sorted(cells.items()):
        faults = (f"cell {cell.coordinate} shows {cell.value}" for cell in own.values() if cell.data_type == "e")
        rows.append(Row(line, [_text(own[one]) if one in own else "" for one in columns], next(faults, None)))
    return rows


def _text(cell: Any) -> str:
    match cell.value:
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
