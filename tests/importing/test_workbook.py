import tracemalloc
from datetime import UTC, date, datetime

import openpyxl
import pytest
import xlsxwriter

from kcnrc.errors import InvalidInput
from kcnrc.importing.table import read_table

CLEAN = "id,name,photo,last day,active,floor\n00042,Nachtpförtner,p/a.jpg,2027-03-31,TRUE,2\n7,,p/7.jpg,,FALSE,2.5\n"
HEADINGS = CLEAN.splitlines()[0].split(",")


def people(path, **options):
    roster = read_table(path, zone=UTC, **options)
    return [(one.person_id, list(one.photos), one.fields, one.implied) for one in roster.entries.values()]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("dates_from_1904", [False, True])
def test_a_workbook_gives_what_its_csv_gives(tmp_path, dates_from_1904):
    (tmp_path / "staff.csv").write_text(CLEAN)
    with xlsxwriter.Workbook(tmp_path / "staff.xlsx", {"date_1904": dates_from_1904}) as book:
        book.add_worksheet("Read me").write(0, 0, "Exported nightly")
        sheet = book.add_worksheet("Staff")
        sheet.merge_range("A1:F1", "Staff list")
        sheet.write_row("A3", HEADINGS)
        sheet.write("A4", 42, book.add_format({"num_format": "00000"}))
        sheet.write_rich_string("B4", "Nacht", book.add_format({"bold": True}), "pförtner")
        sheet.write_url("C4", "external:p/a.jpg", string="p/a.jpg")
        sheet.write("D4", date(2027, 3, 31), book.add_format({"num_format": "d/m/yy"}))
        sheet.write_row("E4", [True, 2.0])
        sheet.write("A6", 7)
        sheet.write_formula("C6", '="p/"&A6&".jpg"', value="p/7.jpg")
        sheet.write_row("E6", [False, 2.5])
        sheet.set_row(5, options={"hidden": True})
        sheet.write_blank("K900", None, book.add_format({"bold": True}))
        old = book.add_worksheet("Last year")
        old.write_row("A1", HEADINGS)
        old.hide()
    assert people(tmp_path / "staff.xlsx") == people(tmp_path / "staff.csv")


def test_a_time_of_day_is_kept(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Staff=[["id", "valid until"], ["a", datetime(2027, 3, 31, 18)]])
    assert people(path)[0][2] == {"valid_until": datetime(2027, 3, 31, 18, tzinfo=UTC)}


def test_what_a_spreadsheet_spoilt_is_refused(tmp_path):
    rows = [["id", "groups", "active"], [12345678901234567, "a", "no"], ["b", "#N/A", "no"]]
    roster = read_table(workbook(tmp_path / "a.xlsx", Staff=rows))
    assert ["rounded" in roster.refusals[0].detail, "B3 shows #N/A" in roster.refusals[1].detail] == [True, True]
    assert (roster.entries, roster.limits["b"].fields) == ({}, {"active": False})


def test_nothing_is_guessed(tmp_path):
    rows = [["id", "active"], ["a", "no"]]
    path = workbook(tmp_path / "a.xlsx", Staff=rows, Leavers=rows)
    assert len(people(path, sheet="Leavers")) == 1
    (tmp_path / "cut.xlsx").write_bytes(path.read_bytes()[:2000])
    (tmp_path / "old.xls").write_bytes(b"")
    for file, options, cause in (
        (path, {}, "--sheet"),
        (path, {"sheet": "Staf"}, "'Staff'"),
        (workbook(tmp_path / "b.xlsx", Staff=[["id", "last day"], ["a", "=TODAY()"]]), {}, "B2: its formula"),
        (tmp_path / "cut.xlsx", {}, "cut short"),
        (tmp_path / "old.xls", {}, "save it as"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            people(file, **options)


def test_memory_follows_the_cells_that_exist(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "staff.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["id", "photo"])
        for line in (*range(1, 300), 1_048_575):
            sheet.write_row(line, 0, [f"e{line}", "a.jpg"])
        sheet.write("XFD7", "stray")
    tracemalloc.start()
    try:
        assert len(people(tmp_path / "staff.xlsx")) == 300
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20  # A row to XFD is 128 KiB of pointers alone.
    finally:
        tracemalloc.stop()
