"""The CSV that an HR system or a spreadsheet saves."""

import csv
import io
import json
import re
from datetime import timedelta, tzinfo
from itertools import islice
from pathlib import Path
from typing import Any

from kcnrc.errors import InvalidInput
from kcnrc.importing.dates import DateOrder, DateReader, order_shown_by
from kcnrc.importing.roster import Refusal, Roster
from kcnrc.schemas.common import validated
from kcnrc.schemas.people import EnrolFields

# Headings count without their case, spaces and punctuation. Of several for one field, the earliest here wins.
_HEADINGS = {
    "person_id": "personid id employeeid employeenumber employeeno staffid staffnumber badgeid badgenumber",
    "photo": "photo photos image picture photofile photopath imagefile imagepath file filename",
    "name": "name fullname displayname employeename",
    "valid_from": "validfrom startdate start from firstday",
    "valid_until": "validuntil until expires expiry expirydate expirationdate",
    "last_day": "lastday enddate end validto validthrough terminationdate leavedate",
    "retain_until": "retainuntil",
    "groups": "groups",
    "active": "active",
    "consent": "consent",
}
_DATES = ("valid_from", "valid_until", "last_day", "retain_until")
_MOST_TITLE_ROWS = 30
Row = tuple[int, list[str]]


def read_table(path: Path, *, encoding: str | None, zone: tzinfo | None, order: DateOrder | None) -> Roster:
    headings, rows = _header_and_rows(path, _text(path, encoding))
    columns = _columns(headings)
    others = [place for place, heading in enumerate(headings) if heading and place not in columns.values()]
    named = [_plain(heading) or heading for heading in headings if heading]
    if len(set(named)) < len(named):
        raise InvalidInput("bad_csv", f"{path} has two columns with the same heading; rename one.")
    rows = [(line, cells + [""] * (len(headings) - len(cells))) for line, cells in rows if cells != headings]
    if not rows:
        raise InvalidInput("bad_csv", f"{path} has no rows under its header.")
    read_date = DateReader(
        zone, order or order_shown_by(cells[columns[name]] for _, cells in rows for name in _DATES if name in columns)
    )

    roster, spoilt = Roster(), set()
    roster.notes.append("Columns: " + ", ".join(f"{headings[place]!r} as {name}" for name, place in columns.items()))
    roster.notes += ["Kept as metadata: " + ", ".join(repr(headings[place]) for place in others)] if others else []
    for line, cells in rows:
        values = {name: cells[place] for name, place in columns.items() if cells[place]}
        person_id, photo = values.pop("person_id", ""), values.pop("photo", "")
        try:
            if any(re.search(r"\n.*\.(jpe?g|png|heic)\b", cell, re.IGNORECASE) for cell in cells):
                raise ValueError("a quote is left open, so that later rows have run into this one")
            if any(cells[len(headings) :]):
                raise ValueError(
                    "the row has more cells than the header; put quotes around cells that hold the separator"
                )
            fields = _fields(person_id, values, read_date, f"{path}, line {line}")
            if metadata := {headings[place]: cells[place] for place in others if cells[place]}:
                fields["metadata"] = metadata
            entry = roster.entry(_checked(person_id, fields))
            if differing := [name for name, value in fields.items() if entry.fields.setdefault(name, value) != value]:
                raise ValueError(f"{differing[0]} differs from an earlier row with this id")
        except ValueError as error:
            roster.refusals.append(Refusal(person_id, photo, line, "bad_row", f"{error}"))
            spoilt.add(person_id)
            continue
        if photo:
            entry.photos[path.parent / photo.replace("\\", "/")] = line
        else:
            roster.refusals.append(
                Refusal(person_id, "", line, "no_photo", "The row names no photo, so none of it was applied.")
            )
    for person_id in spoilt & roster.entries.keys():  # The bad row may be the one with their end date.
        for file, place in roster.entries.pop(person_id).photos.items():
            roster.refusals.append(
                Refusal(person_id, str(file), place, "bad_row", "Another row with this id is wrong.")
            )
    roster.entries = {person_id: entry for person_id, entry in roster.entries.items() if entry.photos}
    return roster


def _text(path: Path, encoding: str | None) -> str:
    data = path.read_bytes()
    try:
        return data.decode(encoding or json.detect_encoding(data))  # Which goes by the byte order mark.
    except (UnicodeError, LookupError):
        detail = (
            f'{path} is not {encoding or "UTF-8"} text. Save it as "CSV UTF-8", or name its --encoding, such as cp1252.'
        )
        raise InvalidInput("bad_csv", detail) from None


def _header_and_rows(path: Path, text: str) -> tuple[list[str], list[Row]]:
    """The separator is the one under which some early row has both an id and a photo heading."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, cells) for row in reader if any(cells := list(map(_cell, row))))
        try:
            for _, headings in islice(rows, _MOST_TITLE_ROWS):
                if {"person_id", "photo"} <= _columns(headings).keys():
                    return headings, list(rows)
        except csv.Error as error:
            raise InvalidInput("bad_csv", f"{path} is not valid CSV; is a quote left open? ({error})") from None
    raise InvalidInput("bad_csv", f"{path} needs a header row with an `id` column and a `photo` column.")


def _cell(text: str) -> str:
    """="00042" is how exporters keep a spreadsheet from dropping the zeros."""
    return re.sub(r'^="(.*)"$', r"\1", text.strip())


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _columns(headings: list[str]) -> dict[str, int]:
    plain = list(map(_plain, headings))
    found = {name: [plain.index(one) for one in aliases.split() if one in plain] for name, aliases in _HEADINGS.items()}
    return {name: places[0] for name, places in found.items() if places}


def _fields(person_id: str, values: dict[str, str], read_date: DateReader, where: str) -> dict[str, Any]:
    if re.fullmatch(r"\d[.,]\d+E\+\d+", person_id):
        raise ValueError("a spreadsheet has rounded this id; format the column as text and export again")
    fields: dict[str, Any] = {name: read_date(text, where) if name in _DATES else text for name, text in values.items()}
    if last := fields.pop("last_day", None):
        whole_day = last.time() == last.time().min and last.year < 9999
        last += timedelta(days=whole_day)
        fields["valid_until"] = min(last, fields.get("valid_until", last))
    if "groups" in fields:
        fields["groups"] = [group.strip() for group in re.split("[,;|]", fields["groups"]) if group.strip()]
    return {name: " ".join(value.split()) if isinstance(value, str) else value for name, value in fields.items()}


def _checked(person_id: str, fields: dict[str, Any]) -> str:
    """Gives `fields` their types, and returns the id as the service will store it."""
    try:
        checked = validated(EnrolFields, fields | {"person_id": person_id}).given()
    except InvalidInput as error:
        raise ValueError(error.detail) from None
    stored_id: str = checked.pop("person_id")
    fields.update(checked)
    return stored_id
