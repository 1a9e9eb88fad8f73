"""Turns a table's rows into a roster. Knows nothing of the file's format, or of the service."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Any

from kcnrc.errors import InvalidInput
from kcnrc.importing import columns
from kcnrc.importing.columns import DATE_COLUMNS, END_COLUMNS, STATUS_COLUMNS, kinds_of, plain
from kcnrc.importing.dates import DateOrder, DateReader, order_shown_by
from kcnrc.importing.roster import MAY_KEEP_ACCESS, AccessLimits, Entry, OpenEnd, Roster
from kcnrc.schemas.common import validated
from kcnrc.schemas.consent import is_refusal
from kcnrc.schemas.people import EnrolFields
from kcnrc.schemas.spelling import as_seen

# For each field that bears on access, how two values give the narrower one.
_NARROWER: dict[str, Any] = {
    "active": min,
    "consent": lambda ours, _: ours,  # Only refusals get here.
    "valid_from": max,
    "valid_until": min,
    "groups": lambda ours, theirs: [group for group in ours if group in theirs],
}
_ENDING_COLUMNS = (*STATUS_COLUMNS, *END_COLUMNS)


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]  # As saved, with any spaces around them.
    fault: str | None = None  # Why its cells may not be under their headings.
    is_unterminated: bool = False  # The file ends in it, with no line end.


@dataclass
class _Reading:
    """All that could be read of one row."""

    typed_id: str = ""
    person_id: str = ""
    photo: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    may_keep_access: bool = False
    is_employed: bool = False


def cell_text(cell: str) -> str:
    """Trims a cell. ="00042" is how exporters keep a spreadsheet from dropping the zeros."""
    return re.sub(r'^="(.*)"$', r"\1", cell.strip())


def roster_of(
    path: Path,
    headings: list[str],
    rows: list[Row],
    *,
    zone: tzinfo | None,
    order: DateOrder | None,
    metadata_columns: Collection[str] = (),
) -> Roster:
    """Builds the roster. `path` names the table in messages, and photos are relative to it."""
    rows = [row for row in rows if list(map(cell_text, row.cells)) != headings]
    kinds = _checked_kinds(path, headings, rows, metadata_columns)
    dates = (text for place, kind in kinds.items() if kind in DATE_COLUMNS for text in _column(rows, place))
    read_date = DateReader(zone, order, order_shown_by(dates))

    roster, spoilt = Roster(), set()
    roster.notes.append("Columns: " + ", ".join(f"{headings[place]!r} as {kind}" for place, kind in kinds.items()))
    if others := [repr(heading) for place, heading in enumerate(headings) if heading and place not in kinds]:
        roster.notes.append("Kept as metadata: " + ", ".join(others))
    # The cells that a short row lacks are unknown, and not empty.
    cleared = {width: _cleared(headings[:width], kinds) for width in {len(row.cells) for row in rows}}
    for row in rows:
        reading = _read(row, headings, kinds, read_date, f"{path}, line {row.line}")
        _add_limits(roster, row, reading)
        if not reading.faults:
            try:
                entry = _add_entry(roster, row, reading)
            except ValueError as error:
                reading.faults.append(str(error))
            else:
                entry.photos |= {path.parent / reading.photo.replace("\\", "/"): row.line} if reading.photo else {}
                entry.implied |= cleared[len(row.cells)] | ({"active": True} if reading.is_employed else {})
                continue
        reason = MAY_KEEP_ACCESS if reading.may_keep_access else "bad_row"
        roster.refuse(reading.person_id, reading.photo, row.line, reason, "; ".join(reading.faults))
        spoilt.add(reading.person_id)
    for person_id in sorted(spoilt & roster.entries.keys()):  # The bad row may be the one with their end date.
        for file, line in roster.entries.pop(person_id).photos.items():
            roster.refuse(person_id, file, line, "bad_row", "Another row with this id is wrong.")
    if rows[-1].is_unterminated:
        roster.open_end = _open_end(rows, headings, kinds, reading)
    return roster


def _column(rows: list[Row], place: int) -> list[str]:
    return [cell_text(row.cells[place]) for row in rows if place < len(row.cells)]


def _open_end(rows: list[Row], headings: list[str], kinds: dict[int, str], reading: _Reading) -> OpenEnd:
    *earlier, last = rows
    place = min(len(last.cells), len(headings)) - 1
    kind, text = kinds.get(place, f"metadata.{headings[place]}"), cell_text(last.cells[place])
    lacks_cells = len(last.cells) < min(len(headings), *(len(row.cells) for row in earlier), len(headings))
    lengths = [len(other) for other in _column(earlier, place) if other]
    is_short = kind in (*DATE_COLUMNS, "consent") and len(text) < min(lengths, default=0)
    is_broken = bool(lacks_cells or last.fault or (reading.faults and len(text) < max(lengths, default=0)))
    return OpenEnd(last.line, reading.person_id, _field_of(kind), is_broken, is_short)


def _field_of(kind: str) -> str:
    return "valid_until" if kind == "last_day" else kind


def _cleared(headings: list[str], kinds: dict[int, str]) -> dict[str, Any]:
    """What empty cells under these first headings mean to a sync. An empty status says nothing."""
    lacking = {_field_of(kind) for place, kind in kinds.items() if place >= len(headings)}
    names = set(map(_field_of, kinds.values())) - lacking
    cleared: dict[str, Any] = dict.fromkeys(names & {"name", "consent", "valid_from", "valid_until", "retain_until"})
    if "groups" in names:
        cleared["groups"] = []
    if names.intersection(STATUS_COLUMNS) == {"inactive"} and lacking.isdisjoint(STATUS_COLUMNS):
        cleared["active"] = True
    if others := [heading for place, heading in enumerate(headings) if heading and place not in kinds]:
        cleared["metadata"] = dict.fromkeys(others)
    return cleared


def _checked_kinds(
    path: Path, headings: list[str], rows: list[Row], metadata_columns: Collection[str]
) -> dict[int, str]:
    named = [plain(heading) or heading for heading in headings if heading]
    if len(set(named)) < len(named):
        raise InvalidInput("bad_csv", f"{path} has two columns with the same heading; rename one.")
    if not rows:
        raise InvalidInput("bad_csv", f"{path} has no rows under its header.")
    kinds, exempt = kinds_of(headings, metadata_columns), set(map(plain, metadata_columns))
    aligned = [row for row in rows if not _misalignment(row, headings)]
    for place, heading in enumerate(headings):
        if place not in kinds and plain(heading) not in exempt:
            columns.check_is_metadata(str(path), heading, _column(aligned, place))
    return kinds


def _misalignment(row: Row, headings: list[str]) -> str | None:
    if not row.fault and any(map(cell_text, row.cells[len(headings) :])):
        return "the row has more cells than the header; put quotes around cells that hold the separator"
    return row.fault


def _read(row: Row, headings: list[str], kinds: dict[int, str], read_date: DateReader, where: str) -> _Reading:
    """Reads each cell by itself, so that a wrong one does not hide a leaver's status or end date."""
    reading = _Reading()
    if misalignment := _misalignment(row, headings):
        reading.faults.append(misalignment)
        reading.may_keep_access = any(kind in _ENDING_COLUMNS for kind in kinds.values())
    for place, (heading, cell) in enumerate(zip(headings, row.cells, strict=False)):
        kind, text = kinds.get(place), cell_text(cell)
        if not (heading and text):
            continue
        if kind == "person_id":
            reading.typed_id, reading.person_id = cell, unicodedata.normalize("NFC", text)
        elif kind == "photo":
            reading.photo = text
        elif kind is None:
            reading.fields.setdefault("metadata", {})[heading] = text
        elif not misalignment or kind in _ENDING_COLUMNS:
            try:
                _narrow(reading.fields, _checked(_field_from(kind, text, read_date, where)))
                reading.is_employed |= kind in STATUS_COLUMNS and columns.has_access(kind, text)
            except ValueError as error:
                reading.faults.append(f"{heading}: {str(error).removeprefix(f'{kind}: ')}")
                reading.may_keep_access |= kind in _ENDING_COLUMNS
    return reading


def _field_from(kind: str, text: str, read_date: DateReader, where: str) -> dict[str, Any]:
    if kind in STATUS_COLUMNS:
        # That HR still employs someone lifts no suspension in a one-off import; only an `active` column does.
        active = columns.has_access(kind, text)
        return {"active": active} if kind == "active" or not active else {}
    if kind == "last_day":
        return {"valid_until": _end_of(read_date(text, where))}
    if kind in DATE_COLUMNS:
        return {kind: read_date(text, where)}
    if kind == "groups":
        return {kind: [group.strip() for group in re.split("[,;|]", text) if group.strip()]}
    return {kind: " ".join(text.split())}


def _end_of(last_day: datetime) -> datetime:
    """When access ends. Spreadsheets add 00:00 to a bare date, so that too means the whole day."""
    return last_day + timedelta(days=last_day.time() == time.min and last_day.year < 9999)


def _narrow(fields: dict[str, Any], more: dict[str, Any]) -> None:
    for name, value in more.items():
        fields[name] = _NARROWER[name](fields[name], value) if name in fields else value


def _add_limits(roster: Roster, row: Row, reading: _Reading) -> None:
    """Notes the access that the row takes away, whatever else is wrong with it."""
    fields = {name: value for name, value in reading.fields.items() if name in _NARROWER and value is not True}
    if not is_refusal(fields.get("consent")):
        fields.pop("consent", None)
    try:
        if re.fullmatch(r"\d([.,]\d+)?E\+\d+", reading.person_id):
            raise ValueError("a spreadsheet has rounded this id; format the column as text and export again")
        _checked({"person_id": reading.person_id})
    except ValueError as error:
        reading.faults.append(str(error))
        reading.may_keep_access |= "active" in fields or "valid_until" in fields
        return
    if fields:
        limits = roster.limits.setdefault(reading.person_id, AccessLimits(row.line))
        _narrow(limits.fields, fields)
        for spelling in {reading.person_id, reading.typed_id, as_seen(reading.person_id)}:
            with suppress(ValueError):  # Nobody can be stored under it.
                limits.spellings.add(_checked({"person_id": spelling})["person_id"])


def _add_entry(roster: Roster, row: Row, reading: _Reading) -> Entry:
    entry, fields = roster.entry(reading.person_id, row.line), _checked(reading.fields)
    merges = [(entry.fields.setdefault("metadata", {}), fields.pop("metadata"))] if "metadata" in fields else []
    for earlier, values in [(entry.fields, fields), *merges]:
        if differing := [name for name, value in values.items() if earlier.setdefault(name, value) != value]:
            raise ValueError(f"{differing[0]} differs from an earlier row with this id")
    return entry


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields as the service will store them."""
    try:
        checked = validated(EnrolFields, {"person_id": "any"} | fields)
    except InvalidInput as error:
        raise ValueError(error.detail) from None
    return {name: getattr(checked, name) for name in fields}
