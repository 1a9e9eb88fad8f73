"""Makes a gallery follow a roster.

Each step is worked out from what the service holds, so a run that is killed is finished by the next.
"""

import hashlib
from dataclasses import replace
from pathlib import Path

from kcnrc.client import Client
from kcnrc.errors import Conflict, InvalidInput
from kcnrc.importing.roster import Entry
from kcnrc.importing.run import NOT_ENROLLED, Fields, Rows, Run
from kcnrc.importing.upload import Tally, read_photo
from kcnrc.schemas.reasons import ADVICE
from kcnrc.schemas.rosters import RowOutcome
from kcnrc.schemas.spelling import folded

DEFAULT_SOURCE = "roster"
_MOST_LOSSES, _MOST_SHARE_OF_LOSSES = 5, 0.2
_SOMEONE_ELSES = ("lookalike", "mismatch")
_OF_THE_PHOTO = (*_SOMEONE_ELSES, *ADVICE, "unreadable_image", "empty_image")
_REFUSED_BEFORE = "It was refused before, and is not sent again until it changes or a week has passed."
_ANOTHER_NAME = (
    "Someone with another name is enrolled under this id, so the row can only end their access. "
    "If it is the same person, give the row their photo, or correct their name."
)


def sync(run: Run, source: str = DEFAULT_SOURCE, *, confirmed: bool = False) -> None:
    """`confirmed` lets it take access from many people at once."""
    run.check_features()
    roster, members = run.roster, _members(run.client, source)
    digests = _photo_digests(run)
    rows = run.rows(lambda entry: _fields(entry) | {"photos": [digests[one] for one in entry.photos if one in digests]})
    named = {*roster.entries, *(refusal.person_id for refusal in roster.refusals)}
    rows |= {person_id: {"listed": False} for person_id in members if person_id not in named}
    plan = run.plan(rows, source)
    if not (confirmed or run.options.dry_run):
        _check_few_lose_access(plan, members)

    # Before any photo, so that nothing that befalls a photo keeps a leaver in.
    run.apply({one: _only_losses(row, plan[one]) for one, row in rows.items() if plan[one].loses_access}, source)

    entries = [entry for entry in roster.entries.values() if not plan[entry.person_id].skipped]
    to_send = {entry.person_id: _to_send(run, entry, plan[entry.person_id], digests) for entry in entries}
    tallies = run.upload([entry for entry in to_send.values() if entry.photos], source=source)
    rest = {}
    for entry in entries:
        person_id = entry.person_id
        unsent = {photo: digests.get(photo, "") for photo in entry.photos if photo not in to_send[person_id].photos}
        if row := _after_photos(run, entry, rows[person_id], plan[person_id], tallies.get(person_id, Tally()), unsent):
            rest[person_id] = row
    run.apply(rest, source)
    if not run.options.dry_run:  # Last, as an erased photo ends the refusals from before it.
        run.apply(_refusals_to_remember(tallies, digests), source)
    elif not confirmed:  # A dry run first shows what would be lost.
        _check_few_lose_access(plan, members)


def _members(client: Client, source: str) -> list[str]:
    ids: list[str] = []
    cursor = None
    while True:
        page = client.people(source=source, limit=1000, cursor=cursor)
        ids += (person.id for person in page.items)
        if (cursor := page.next) is None:
            return ids


def _photo_digests(run: Run) -> dict[Path, str]:
    """The SHA-256 of each photo. One that cannot be read is refused."""

    def digests_of(entries: list[Entry]) -> dict[Path, str]:
        found = {}
        for entry in entries:
            for photo, line in entry.photos.items():
                try:
                    found[photo] = hashlib.sha256(read_photo(photo)).hexdigest()
                except InvalidInput as error:
                    run.roster.refuse(entry.person_id, photo, line, error.code, error.detail)
        return found

    entries, workers = list(run.roster.entries.values()), run.options.workers
    shares = run.each(digests_of, (entries[start::workers] for start in range(workers)))
    return {photo: digest for share in shares for photo, digest in share.items()}


def _fields(entry: Entry) -> Fields:
    fields = entry.implied | entry.fields
    if "metadata" in entry.implied:
        fields["metadata"] = entry.implied["metadata"] | fields["metadata"]
    return fields


def _may_be_someone_else(outcome: RowOutcome) -> bool:
    """Whether the roster takes on an enrolled id whose name has no word in common with its own."""
    names = outcome.changes.get("name", {})
    old, new = (set(folded(names.get(side) or "").split()) for side in ("from", "to"))
    return "listed" in outcome.changes and bool(old and new) and old.isdisjoint(new)


def _only_losses(row: Fields, outcome: RowOutcome) -> Fields:
    if _may_be_someone_else(outcome):  # A visitor keeps their groups, but a leaver must not stay in.
        row = {name: row[name] for name in ("active", "valid_until") if name in row}
    return row | {"only_losses": True}


def _check_few_lose_access(plan: dict[str, RowOutcome], members: list[str]) -> None:
    known = {*members, *(one for one, outcome in plan.items() if outcome.enrolled and not outcome.skipped)}
    losers = [one for one in plan.values() if one.loses_access and (one.has_access or one.awaits_access)]
    if len(losers) > max(_MOST_LOSSES, _MOST_SHARE_OF_LOSSES * len(known)):
        raise Conflict(
            "too_many_losses",
            f"The file would take access from {len(losers)} of its {len(known)} people, so nothing was changed. "
            "Check that the export is whole; --dry-run shows the changes, and --yes makes them.",
        )


def _to_send(run: Run, entry: Entry, outcome: RowOutcome, digests: dict[Path, str]) -> Entry:
    """The photos that the service lacks. Only a joiner's fields go with them."""
    retrying = run.options.allow_lookalike or run.options.allow_mismatch
    wanted = {*outcome.photos_wanted, *(outcome.photos_refused if retrying else ())}
    photos = {photo: line for photo, line in entry.photos.items() if digests.get(photo) in wanted}
    return replace(entry, photos=photos, fields={} if outcome.enrolled else entry.fields)


def _after_photos(
    run: Run, entry: Entry, row: Fields, outcome: RowOutcome, tally: Tally, unsent: dict[Path, str]
) -> Fields | None:
    """Accounts for one person's photos, and returns the row that is left to apply, if there is one."""
    person_id, reasons = entry.person_id, [refusal.reason for refusal in tally.refusals]
    for photo, digest in unsent.items():
        if reason := outcome.photos_refused.get(digest):
            run.roster.refuse(person_id, photo, entry.photos[photo], reason, _REFUSED_BEFORE)
            reasons.append(reason)
    is_pictured = len(row["photos"]) > len(reasons)
    if not outcome.enrolled:
        if is_pictured:
            run.report.joined.add(person_id)
            run.report.changes[person_id] = outcome.changes
        elif not entry.photos and row.get("active", True):
            run.refuse(person_id, "no_photo", NOT_ENROLLED)
        return None
    if not is_pictured:  # The id may have gone to someone new, whose access the old face must not get.
        if any(reason in _SOMEONE_ELSES for reason in reasons):
            return None
        if _may_be_someone_else(outcome):
            run.refuse(person_id, "other_person", _ANOTHER_NAME)
            return None
    if reasons or len(row["photos"]) < len(entry.photos):  # Earlier photos stay until every new one is in.
        return row | {"photos": []} if outcome.changes else None
    return row if outcome.changes_anything else None


def _refusals_to_remember(tallies: dict[str, Tally], digests: dict[Path, str]) -> Rows:
    rows = {}
    for person_id, tally in tallies.items():
        if refused := {digests[Path(one.photo)]: one.reason for one in tally.refusals if one.reason in _OF_THE_PHOTO}:
            rows[person_id] = {"only_losses": True, "refused": refused}
    return rows
