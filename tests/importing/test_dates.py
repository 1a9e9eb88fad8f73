from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcnrc.errors import InvalidInput
from kcnrc.importing.dates import DateReader, order_shown_by


def read(text, order="dmy"):
    return DateReader(UTC, order)(text, "line 2")


@pytest.mark.parametrize(
    "text",
    [
        "2027-02-01 18:00 UTC+01:00",
        "2027/2/1 19:00 GMT+2",
        "2027.02.01 11:30 utc-5:30",
        "2027-02-01T18:00:00.000+0100",
        "20270201 17:00Z",
        "Mon 01/02/2027 17:00",
        "1. 2. 2027 17:00",
        "01-02-2027, 5:00\u202fPM",
        "01.02.27 17:00",
        "Monday, February 1, 2027 17:00 GMT",
        "1st Feb 2027 17:00",
        "01-FEB-27 17:00",
    ],
)
def test_each_listed_form(text):
    assert read(text) == datetime(2027, 2, 1, 17, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        "27-03-31",
        "31/12/99",
        "31-Dec-99",
        "Tue 01/02/2027",
        "03/31/2027",
        "2027-31-03",
        "2027-02-30",
        "01022027",
        "270331",
        "March 2027",
        "Mar 2027 18:00",
        "Mar-27",
        "31 March",
        "46477",
        "2027-03-31 18:00 CET",
        "2027-03-31 18:00 PM",
        "2027-03-31 09:00-17:00",
        "2027-03-31+02:00",
    ],
)
def test_other_forms_are_refused(text):
    with pytest.raises(ValueError, match="date"):
        read(text)


def test_a_date_that_may_begin_with_its_year_proves_no_order():
    assert order_shown_by(["27/03/31"]) is None
    assert order_shown_by(["Wed 31/03/2027"]) == "dmy"
    with pytest.raises(InvalidInput, match="year"):
        DateReader(UTC, None, "dmy")("27/03/31", "line 2")


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2049, 12, 31)),
    st.integers(-12, 14),
    st.sampled_from(["%Y-%m-%d", "%a %d/%m/%Y", "%m/%d/%y", "%d-%b-%y", "%A, %B %d, %Y"]),
    st.sampled_from(["T%H:%M:%S.%f%z", " %I:%M:%S.%f %p UTC%z"]),
)
def test_what_is_written_is_read_back(moment, hours, day_form, time_form):
    moment = moment.replace(tzinfo=timezone(timedelta(hours=hours)))
    assert read(moment.strftime(day_form + time_form), "mdy" if day_form.startswith("%m") else "dmy") == moment
