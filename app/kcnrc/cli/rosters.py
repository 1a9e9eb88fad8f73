"""`kcnrc enroll` and `kcnrc sync`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal
lazy from zoneinfo import ZoneInfo

import typer

from kcnrc.cli.output import print_table
from kcnrc.cli.remote import GalleryId, Key, Url, connect
from kcnrc.errors import InvalidInput
lazy from kcnrc.importing.roster import MAY_KEEP_ACCESS, Refusal, read_folder
lazy from kcnrc.importing.run import CONFLICT, Options, Report, Run
lazy from kcnrc.importing.sync import DEFAULT_SOURCE, sync
lazy from kcnrc.importing.table import read_table
lazy from kcnrc.plumbing.spreadsheets import BYTE_ORDER_MARK, csv_text

ENROLL = """Enrol many people, and end leavers' access.

Safe to run again. Exits with 1 if anything was refused, and 2 on an error."""
SYNC = """Make the gallery follow a roster: joiners, movers, leavers and changed photos.

Whoever is missing from it loses access, and is not erased. Exits with 1 if anything was refused, and 2 on an error."""
_REFUSALS_SHOWN = 10


def enroll_or_sync(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(exists=True, help="A CSV or .xlsx file, or a folder of <person>/<photo> or <person>.jpg.")
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Have the service check everything and store nothing.")
    ] = False,
    source: Annotated[str | None, typer.Option(help="For sync: the roster's name, if there are several.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead although the file seems damaged.")] = False,
    report: Annotated[Path, typer.Option(dir_okay=False, help="Gets a row for each refusal.")] = Path("refusals.csv"),
    timezone: Annotated[str | None, typer.Option(help="For dates without an offset, such as Europe/Berlin.")] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="For dates such as 01/02/2027.")] = None,
    encoding: Annotated[str | None, typer.Option(help="For a CSV that is not Unicode, such as cp1252.")] = None,
    sheet: Annotated[str | None, typer.Option(help="For a workbook with people on several sheets.")] = None,
    metadata_column: Annotated[
        list[str] | None, typer.Option(help="A column that only looks like a status or an end date. May be repeated.")
    ] = None,
    features: Annotated[str | None, typer.Option(help="What the gallery must use; `classic` has to be named.")] = None,
    allow_lookalike: Annotated[
        bool, typer.Option("--allow-lookalike", help="Enrol faces that match someone else.")
    ] = False,
    allow_mismatch: Annotated[
        bool, typer.Option("--allow-mismatch", help="Enrol faces unlike the id's others.")
    ] = False,
    allow_erased: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="With an admin key: enrol this erased person again.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Requests at once.")] = 6,
    url: Url = None,
    key: Key = None,
    gallery: GalleryId = None,
) -> None:
    syncing = context.info_name == "sync"
    if not syncing and source:
        raise InvalidInput("bad_option", "--source belongs to `kcnrc sync`.")
    if report.resolve() == file.resolve():
        raise InvalidInput("bad_option", "--report would overwrite the file that is being imported.")
    try:
        zone = ZoneInfo(timezone) if timezone else None
    except KeyError, ValueError, OSError:
        raise InvalidInput("bad_option", "--timezone must be a name such as Europe/Berlin or UTC.") from None
    if file.is_dir():
        roster = read_folder(file)
    else:
        roster = read_table(
            file, encoding=encoding, zone=zone, order=date_order, metadata_columns=metadata_column or [], sheet=sheet
        )
    print(*roster.notes, sep="\n", end="\n" if roster.notes else "")
    options = Options(dry_run, features, allow_lookalike, allow_mismatch, allow_erased or (), workers)
    with connect(url, key, gallery=gallery, timeout=120, retries=5) as client:
        run = Run(client, roster, options)
        _write_report(report, roster.refusals)  # Finds out now if it cannot be written.
        try:
            sync(run, (source or DEFAULT_SOURCE) if syncing else None, confirmed=yes)
        finally:
            run.report.refusals.sort(key=lambda one: (one.line or 0, one.person_id, one.photo))
            _write_report(report, run.report.refusals)
            _print_changes(run.report, dry_run) if syncing else _print_counts(run.report, dry_run)
            if count := len(run.report.without_faces):
                print(f"No face is stored of {count} of them, who do not consent or left long ago.")
            _print_refusals(run.report.refusals, report)
    if _failures(run.report.refusals):
        raise typer.Exit(1)


def _print_counts(report: Report, dry_run: bool) -> None:
    print(
        f"{report.people} people: {sum(report.photos_added.values())} photos "
        f"{'would be added' if dry_run else 'added'}, {report.photos_already_there} already there, "
        f"{len(_failures(report.refusals))} refused."
    )
    if report.lost_access:
        print(f"Access {'would be' if dry_run else 'was'} ended or narrowed for {len(report.lost_access)} of them.")


def _print_changes(report: Report, dry_run: bool) -> None:
    rows, kinds = [], Counter[str]()
    for person_id in sorted({*report.changes, *report.photos_added, *report.photos_replaced}):
        changes = dict(sorted(report.changes.get(person_id, {}).items()))
        has_left = changes.get("listed", {}).get("to") is False
        kind = "joined" if person_id in report.joined else "left" if has_left else "changed"
        own = [
            (name, *(json.dumps(change[side], ensure_ascii=False) for side in ("from", "to")))
            for name, change in changes.items()
            if name != "listed" and not (kind == "joined" and name == "source")
        ]
        added, replaced = report.photos_added.get(person_id, 0), report.photos_replaced.get(person_id, 0)
        own += [("photo", f"{replaced} erased" if replaced else "", f"{added} added")] if added or replaced else []
        own = own or [("listed", "true", "false")] if has_left else own
        kinds[kind] += bool(own)
        rows += [(person_id, kind, *change) for change in own]
    if rows:
        print_table(("person", "what", "field", "from", "to"), rows)
    failed = len(_failures(report.refusals))
    print(
        f"{report.people} people: {kinds['joined']} joined, {kinds['changed']} changed, {kinds['left']} left; "
        f"{len(report.refusals) - failed} conflicts, {failed} refused."
    )
    if dry_run:
        print("This was a dry run, so nothing was stored.")


def _print_refusals(refusals: list[Refusal], report: Path) -> None:
    """Shows every conflict and the first failures. Whoever may have kept access is named on standard error."""
    if not refusals:
        return
    hidden = set(_failures(refusals)[_REFUSALS_SHOWN:])
    rows = [(one.person_id, one.line or "", one.reason, one.detail) for one in refusals if one not in hidden]
    print_table(("person", "line", "reason", "detail"), rows)
    print(f"Every refusal and conflict is in {report}.")
    for one in refusals:
        if one.reason == MAY_KEEP_ACCESS:
            print(f"WARNING: {one.person_id!r} (line {one.line}) may still have access: {one.detail}", file=sys.stderr)


def _failures(refusals: list[Refusal]) -> list[Refusal]:
    return [one for one in refusals if one.reason != CONFLICT]


def _write_report(path: Path, refusals: list[Refusal]) -> None:
    rows = [("person_id", "photo", "line", "reason", "detail"), *(vars(one).values() for one in refusals)]
    path.write_text(BYTE_ORDER_MARK + csv_text(rows), encoding="utf-8", errors="replace", newline="")
