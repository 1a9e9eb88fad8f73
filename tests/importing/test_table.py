import csv
import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcnrc.errors import InvalidInput
from kcnrc.importing.roster import read_folder
from kcnrc.importing.table import read_table

CLEAN = "id,name,photo,valid_until,Floor\n00042,Nachtpförtner,p/a.jpg,2027-03-31,2\n"
MIDNIGHT_IN_BERLIN = datetime(2027, 3, 30, 22, tzinfo=UTC)


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "staff.csv").write_bytes(text.encode(saved_as))
        defaults = {"encoding": None, "zone": ZoneInfo("Europe/Berlin"), "order": None}
        return read_table(tmp_path / "staff.csv", **defaults | options)

    return read


@pytest.mark.parametrize(
    ("text", "saved_as"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        ("sep=;\nStaff list;;\n\n" + CLEAN.replace(",", ";") + ";;;;\n", "utf-8"),
        (CLEAN.replace("id,name,photo,valid_until", "Employee ID, Full Name ,PHOTO,Valid Until"), "utf-8"),
        (CLEAN.replace("00042", '="00042"').replace("p/a", "p\\a"), "utf-8"),
        (CLEAN.replace("valid_until", "Last day").replace("03-31", "03-30"), "utf-8"),
        *(
            (CLEAN.replace("2027-03-31", date), "utf-8")
            for date in ("31.03.2027", "3/31/27 12:00 AM", "31-Mar-27", "2027-03-30T22:00Z")
        ),
    ],
)
def test_files_as_people_save_them(read, tmp_path, text, saved_as):
    roster = read(text, saved_as)
    (entry,) = roster.entries.values()
    assert (entry.person_id, list(entry.photos), roster.refusals) == ("00042", [tmp_path / "p/a.jpg"], [])
    assert entry.fields == {"name": "Nachtpförtner", "valid_until": MIDNIGHT_IN_BERLIN, "metadata": {"Floor": "2"}}


def test_what_is_ambiguous_names_its_cure(read):
    short = CLEAN.replace("2027-03-31", "01/02/2027")
    for text, options, cure in (
        (short, {}, "line 2.*--date-order"),
        (CLEAN, {"zone": None}, "--timezone"),
        (CLEAN, {"saved_as": "cp1252"}, "--encoding"),
        ("a,b\n1,2", {}, "`id` column"),
        (CLEAN.replace("Floor", "Valid until"), {}, "same heading"),
    ):
        with pytest.raises(InvalidInput, match=cure):
            read(text, **options)
    proved = read(short + "2,,b.jpg,25/03/2027,\n")
    assert (
        proved.entries["00042"]
        == read(short, order="dmy").entries["00042"]
        != read(short, order="mdy").entries["00042"]
    )


@pytest.mark.parametrize(
    "row",
    [
        "7,,b.jpg,46477,",
        "7,,b.jpg,March 2027,",
        "7,,b.jpg,soon,",
        "7,a,b,b.jpg,,x",
        "7,other,b.jpg,,",
        '7,"open,b.jpg,,\n8,,c.jpg,,',
    ],
)
def test_a_bad_row_keeps_that_person_out_and_no_other(read, row):
    roster = read(f"{CLEAN}7,name,a.jpg,,\n{row}\n")
    assert list(roster.entries) == ["00042"]
    assert {refusal.person_id for refusal in roster.refusals} == {"7"}


@given(
    st.text('0123456789ae .,;"é-', min_size=1).filter(lambda text: text == text.strip() and text.strip(".")),
    st.sampled_from(",;\t"),
)
def test_ids_stay_as_typed(read, person_id, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("id", "photo"), (person_id, "a.jpg")])
    assert list(read(text.getvalue()).entries) == [person_id]


def test_folders(tmp_path):
    for name in ("a.b.JPG", "c/1.png", "c/._1.png", "c/Thumbs.db", "c/notes.txt", "sales/d/1.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    roster = read_folder(tmp_path)
    assert {name: len(entry.photos) for name, entry in roster.entries.items()} == {"a.b": 1, "c": 1}
    assert [refusal.reason for refusal in roster.refusals] == ["not_a_photo", "too_deep"]


def limits_of(roster):
    return {person_id: limits.fields for person_id, limits in roster.limits.items()}


@pytest.mark.parametrize(
    "text",
    [
        "id,active\n7,no",
        "ID;Is Active\n7;FALSE",
        "id,photo,Status\n7,,Terminated",
        "id,Terminated\n7,Y",
        "id,\uff33tatus\n7,\uff2ceft.\u200b",
        "id,active,Employment Status\n7,yes,Resigned",
        "id,photo,active,start date\n7,a.jpg,no,soon",
        "id,photo,active\n7,a.jpg,no,extra",
        "id,photo,active\n7,a.jpg,yes\n7,b.jpg,no",
    ],
)
def test_a_leaver_is_suspended_whatever_else_the_rows_hold(read, text):
    assert limits_of(read(text)) == {"7": {"active": False}}


@pytest.mark.parametrize(
    "text",
    [
        "id,Last Day,Termination Date\n7,2027-06-30,2027-03-30",
        "id,Last Day,Termination Date\n7,2027-03-30,2027-06-30",
        "id,Leaving Date,Expiration\n7,,2027-03-31",
        "id,Leaving Date,Expiration\n7,2027-03-30,soon",
        "id,valid_until\n7,2027-06-30\n7,2027-03-31\n7,2027-09-30",
    ],
)
def test_the_earliest_end_applies(read, text):
    assert limits_of(read(text)) == {"7": {"valid_until": MIDNIGHT_IN_BERLIN}}


def test_only_an_active_column_lifts_a_suspension(read):
    assert read("id,photo,Status,Suspended\n7,a.jpg,Active,no").entries["7"].fields == {}
    assert read("id,photo,Is Active\n7,a.jpg,yes").entries["7"].fields == {"active": True}


@pytest.mark.parametrize(
    "text",
    [
        "id,status\n7,T",
        "id,active\n7,maybe",
        "id,last day\n7,31/12/99",
        "id,name,active\n,Porter,no",
        "id,active\n1.23E+11,no",
        "id,name,active\n7,Porter, Night,no",
        'id,name,active\n6,"open,yes\n7,Porter,no',
        'id,name,active\n6,"open,yes\n7,"Porter",yes\n8,,yes',
        'id,name,active\n7,"open,no',
    ],
)
def test_a_row_that_may_hide_a_leaver_says_so(read, text):
    assert [(refusal.line, refusal.reason) for refusal in read(text).refusals] == [(2, "may_keep_access")]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        *(
            (name, "")
            for name in ("HR Status", "Card Expires", "assignmentEndDate", "Offboarded", "Austritt", "END_DT")
        ),
        ("State", "Terminated"),
        ("", "Inactive"),
    ],
)
def test_an_unknown_column_that_may_name_leavers_stops_the_import(read, heading, cell):
    text = f"id,photo,{heading}\n7,a.jpg,{cell}\n"
    with pytest.raises(InvalidInput, match=f"--metadata-column {heading!r}"):
        read(text)
    assert list(read(text, metadata_columns=[heading]).entries) == ["7"]


def test_other_columns_are_metadata(read):
    headings = ["Department", "Gender", "Vendor", "Weekend", "Last Name", "State", "Hire Date", "Marital Status"]
    roster = read(f"id,photo,{','.join(headings)}\n7,a.jpg" + ',"two\nlines"' * len(headings))
    assert roster.entries["7"].fields == {"metadata": dict.fromkeys(headings, "two\nlines")}


def test_a_leaver_is_looked_for_with_and_without_stray_characters(read):
    assert read("id,active\n7\u200b ,no").limits["7\u200b"].spellings == {"7", "7\u200b", "7\u200b "}
