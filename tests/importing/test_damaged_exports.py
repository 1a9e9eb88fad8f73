"""A damaged export lets no leaver in again, and locks nobody out."""

import random
from contextlib import suppress

import openpyxl
import pytest

from kcnrc import KcnrcError
from kcnrc.errors import Conflict

HEADER = "id,photo,groups,last day"
LEAVERS = range(2, 14, 2)


def rows(end="2020-03-31", count=13):
    return [f"{n:05},s{n}/1.pgm,staff,{end if n in LEAVERS else ''}" for n in range(1, count + 1)]


@pytest.fixture
def firm(site):
    assert site.sync(*rows("2090-03-31"), header=HEADER, allow_lookalike=True) == {}
    site.sync(*rows(), header=HEADER, confirmed=True)
    assert len(site.with_access()) == 7
    return site


def damaged(rng):
    """The file with one of the faults that exports get. A cut costs at least two rows, or part of a leaver's."""
    lines = [HEADER, *rows()]
    text, some = "\r\n".join([*lines, ""]), rng.sample(range(1, 14), rng.randint(1, 13))

    def with_some(change):
        return "\n".join(change(line) if number in some else line for number, line in enumerate(lines)) + "\n"

    return rng.choice(
        [
            with_some(lambda line: line.removesuffix("2020-03-31")),
            with_some(lambda line: line.rpartition(",")[0]),
            with_some(lambda line: line.lstrip("0")),
            with_some(lambda line: line.lstrip("0").replace(",", ".0,", 1)),
            "\n".join([*lines[: rng.randint(2, 12)], ""]),
            text[: rng.randrange(len(HEADER), text.index("00012"))],
            text[: rng.randrange(text.index("00012") + 1, text.index("00013") - 2)],
            text[: rng.randrange(len(text))].ljust(len(text), "\0"),
            "\n".join([HEADER, *rows("2090-03-31"), ""]),
        ]
    )


@pytest.mark.parametrize("source", ["roster", None])
def test_no_damage_changes_who_has_access(firm, source):
    before = firm.with_access()
    for seed in range(60):
        (firm.folder / "damaged.csv").write_text(text := damaged(random.Random(seed)), newline="")
        with suppress(KcnrcError):
            firm.sync_file("damaged.csv", source)
        assert firm.with_access() == before, text
    assert firm.sync(*rows(), header=HEADER) == {}


def test_a_rehire_has_a_later_start_or_is_confirmed(firm):
    header, leavers = f"{HEADER},start date", {f"{n:05}" for n in LEAVERS}
    rehired = [f"{row},2019-01-01" for row in rows()]
    rehired[1], rehired[3] = "00002,s2/1.pgm,staff,,2021-01-01", "00004,s4/1.pgm,staff,,2019-01-01"
    firm.sync(*(f"{row},2019-01-01" for row in rows()), header=header, confirmed=True)
    firm.write(*rehired, header=header)
    assert "end_date_stands" in firm.run(exit_code=1).stdout
    assert firm.with_access() & leavers == {"00002"}
    firm.run("--yes")
    assert firm.with_access() & leavers == {"00002", "00004"}


def test_giving_access_is_guarded_as_taking_it_is(firm):
    with pytest.raises(Conflict, match="more access to 7 of its 13"):
        firm.sync(*(row.replace("staff", "staff;vault") for row in rows()), header=HEADER)
    firm.sync(*(row.replace("staff", "staff;vault") for row in rows()[:6]), *rows()[6:], header=HEADER)
    assert firm["00001"]["groups"] == ["staff", "vault"]


def test_a_leavers_file_stops_at_an_id_that_lost_its_zeros(firm):
    firm.write("00001,no", "3,no", header="id,active")
    before = firm.everything()
    assert "'3', where '00003' is enrolled" in firm.run(command="enroll", exit_code=2).stderr
    assert firm.everything() == before


def test_the_last_rows_may_leave_one_at_a_time_or_as_someone_joins(firm):
    firm.sync(*rows(count=12), header=HEADER)
    firm.sync(*rows(count=10), "00030,s13/5.pgm,staff,", header=HEADER, allow_lookalike=True)
    assert {"00009", "00011", "00013", "00030"} & firm.with_access() == {"00009", "00030"}


def test_a_merged_end_date_holds_for_each_of_its_rows(firm):
    book = openpyxl.Workbook()
    for row in (HEADER, *sorted(rows(), key=lambda row: row.endswith(","))):
        book.active.append(row.split(","))
    book.active.merge_cells("D2:D7")
    book.save(firm.folder / "staff.xlsx")
    before = firm.with_access()
    assert firm.sync_file("staff.xlsx") == {}
    assert firm.with_access() == before
