"""Makes a gallery follow a roster.

Each step is worked out from what the service holds, so a run that is killed is finished by the next.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kcnrc.client import Client
from kcnrc.errors import Conflict, InvalidInput
from kcnrc.importing import guards
from kcnrc.importing.guards import Plan
from kcnrc.importing.roster import Entry
from kcnrc.importing.run import Fields, Rows, Run
from kcnrc.importing.upload import Tally, read_photo
from kcnrc.schemas.reasons import ADVICE
from kcnrc.schemas.rosters import RowOutcome
from kcnrc.schemas.spelling import folded

DEFAULT_SOURCE = "roster"
_SOMEONE_ELSES = ("lookalike", "mismatch")
_OF_THE_PHOTO = (*_SOMEONE_ELSES, *ADVICE, "unreadable_image", "empty_image")
_NOT_ENROLLED = "The row names no photo, and nobody with this id is enrolled."
_ONLY_LOSSES = "A row without a photo can only take access away."
_REFUSED_BEFORE = "It was refused before, and is not sent again until it changes or a week has passed."
_ANOTHER_NAME = (
    "Someone with another name is enrolled under this id, so the row can only end their access. "
    "If it is the same person, give the row their photo, or correct their name."
)


def sync(run: Run, source: str | None = DEFAULT_SOURCE, *, confirmed: bool = False) -> None:
    """Without a `source` it only imports: it drops nobody, empty cells say nothing, and no photo replaces another.

    `confirmed` lets it go ahead although the file seems damaged.
    """
    run.check_features()
    run.source, run.confirmed, roster = source, confirmed, run.roster
    members, digests = (_people(run.client, source=source), _photo_digests(run)) if source else ([], {})
    rows = run.rows(lambda entry: _row(entry, digests) if source else entry.fields)
    named = {*rows, *(refusal.person_id for refusal in roster.refusals)}
    dropped = [person_id for person_id in members if person_id not in named]
    rows |= {person_id: {"listed": False} for person_id in dropped}
    plan = run.plan(rows)
    doubt = None if confirmed else next(_doubts(run, plan, named, members, dropped), None)
    if doubt and not run.options.dry_run:
        raise doubt

    # Before any photo, so that nothing that befalls a photo keeps a leaver in.
    run.apply({one: _only_losses(row, plan[one]) for one, row in rows.items() if plan[one].loses_access})
    entries = [entry for entry in roster.entries.values() if not plan[entry.person_id].skipped]
    run.report.without_faces = {entry.person_id for entry in entries if plan[entry.person_id].wants_no_face}
    # No face of theirs is stored, so none can get someone else's access.
    faceless = (entry.person_id for entry in entries if plan[entry.person_id].awaits_row and (source or entry.photos))
    run.apply({one: rows[one] for one in faceless if plan[one].changes})

    to_send = {entry.person_id: _to_send(run, entry, plan[entry.person_id], digests) for entry in entries}
    tallies = run.upload([entry for entry in to_send.values() if entry.photos])
    rest = {}
    for entry in entries:
        person_id = entry.person_id
        unsent = {photo: digests.get(photo, "") for photo in entry.photos if photo not in to_send[person_id].photos}
        if row := _after_photos(run, entry, rows[person_id], plan[person_id], tallies.get(person_id, Tally()), unsent):
            rest[person_id] = row
    run.apply(rest)
    if doubt:  # A dry run first shows the changes.
        raise doubt
    if source and not run.options.dry_run:  # Last, as an erased photo ends the refusals from before it.
        run.apply(_refusals_to_remember(tallies, digests))
        run.apply(_last_rows_to_remember(run, entries, plan))


def _doubts(run: Run, plan: Plan, named: set[str], members: list[str], dropped: list[str]) -> Iterator[Conflict]:
    roster = run.roster
    yield from guards.signs_of_a_cut(roster, plan, dropped)
    spellings = {one: {one} for one in roster.entries} | {one: own.spellings for one, own in roster.limits.items()}
    if unknown := [one for one, own in spellings.items() if not any(plan[typed].enrolled for typed in own)]:
        joiners = {one for one, entry in roster.entries.items() if entry.photos and not plan[one].has_left}
        yield from guards.near_spellings(plan, unknown, set(_people(run.client)) - named, joiners)
    yield from guards.many_readmitted(plan)
    if run.source:  # An import may name only leavers, or only those who get a group.
        yield from guards.many_changed(plan, members)


def _people(client: Client, **filters: str) -> list[str]:
    ids: list[str] = []
    cursor = None
    while True:
        page = client.people(limit=1000, cursor=cursor, **filters)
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


def _row(entry: Entry, digests: dict[Path, str]) -> Fields:
    row = entry.implied | entry.fields | {"photos": [digests[one] for one in entry.photos if one in digests]}
    if "metadata" in entry.implied:
        row["metadata"] = entry.implied["metadata"] | row["metadata"]
    return row


def _may_be_someone_else(outcome: RowOutcome) -> bool:
    """Whether the roster takes on an enrolled id whose name has no word in common with its own."""
    names = outcome.changes.get("name", {})
    old, new = (set(folded(names.get(side) or "").split()) for side in ("from", "to"))
    return "listed" in outcome.changes and bool(old and new) and old.isdisjoint(new)


def _only_losses(row: Fields, outcome: RowOutcome) -> Fields:
    if _may_be_someone_else(outcome):  # A visitor keeps their groups, but a leaver must not stay in.
        row = {name: row[name] for name in ("active", "valid_until", "consent") if name in row}
    return row | {"only_losses": True}


def _to_send(run: Run, entry: Entry, outcome: RowOutcome, digests: dict[Path, str]) -> Entry:
    """The photos that the service lacks. Only a joiner's fields go with them."""
    retrying = run.options.allow_lookalike or run.options.allow_mismatch
    wanted = {*outcome.photos_wanted, *(outcome.photos_refused if retrying else ())}
    wants_all = not (run.source or outcome.wants_no_face)
    photos = {photo: line for photo, line in entry.photos.items() if wants_all or digests.get(photo) in wanted}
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
    is_pictured = len(row.get("photos", entry.photos)) > len(reasons)
    if outcome.wants_no_face and not outcome.enrolled:
        return None
    if not outcome.enrolled:
        if is_pictured:
            run.report.joined.add(person_id)
            run.report.changes[person_id] = outcome.changes
        elif not entry.photos and not (run.source and outcome.has_left):
            run.refuse(person_id, "no_photo", _NOT_ENROLLED)
        return None
    if not is_pictured:  # The id may have gone to someone new, whose access the old face must not get.
        if not run.source:
            done = run.report.changes.get(person_id, {})
            if not entry.photos and (
                undone := [name for name, one in outcome.changes.items() if one != done.get(name)]
            ):
                run.refuse(person_id, "no_photo", f"{_ONLY_LOSSES} Not applied: {', '.join(undone)}.")
            return None
        if any(reason in _SOMEONE_ELSES for reason in reasons):
            return None
        if _may_be_someone_else(outcome):
            run.refuse(person_id, "other_person", _ANOTHER_NAME)
            return None
    if reasons or len(row.get("photos", ())) < len(entry.photos):  # Earlier photos stay until every new one is in.
        return row | {"photos": []} if outcome.changes else None
    return row if outcome.changes_anything else None


def _last_rows_to_remember(run: Run, entries: list[Entry], plan: Plan) -> Rows:
    in_order = [entry.person_id for entry in entries if entry.line]
    last = [one for one in in_order if plan[one].enrolled or one in run.report.joined][-guards.LAST_ROWS :]
    noted = {one for one, outcome in plan.items() if outcome.ended_roster}
    return {one: {"only_losses": True, "ends_roster": one in last} for one in noted.symmetric_difference(last)}


def _refusals_to_remember(tallies: dict[str, Tally], digests: dict[Path, str]) -> Rows:
    rows = {}
    for person_id, tally in tallies.items():
        if refused := {digests[Path(one.photo)]: one.reason for one in tally.refusals if one.reason in _OF_THE_PHOTO}:
            rows[person_id] = {"only_losses": True, "refused": refused}
    return rows
