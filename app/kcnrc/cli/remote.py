"""Commands that talk to a running service: `enroll` and `identify`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kcnrc.cli.output import print_table
from kcnrc.errors import InvalidInput

if TYPE_CHECKING:
    from kcnrc.importing.roster import Refusal, Roster

Url = Annotated[str | None, typer.Option(help="The service; by default KCNRC_URL, else http://127.0.0.1:8000.")]
Key = Annotated[str | None, typer.Option(envvar=["KCNRC_KEY", "KCNRC_ADMIN_KEY"], help="Safer in KCNRC_KEY.")]
GalleryId = Annotated[str | None, typer.Option(help="By default the key's only gallery, else `default`.")]
EXIT_CODES = {"match": 0, "unknown": 1, "ambiguous": 3, "denied": 4, "no_face": 5, "low_quality": 6, "not_live": 7}
_REFUSALS_SHOWN = 10


def identify(
    frames: Annotated[
        list[Path], typer.Argument(allow_dash=True, help="Up to five of one attempt; - is standard input.")
    ],
    person_id: Annotated[str | None, typer.Option(help="Verify this badge holder instead.")] = None,
    door: Annotated[str | None, typer.Option(help="With an admin key: judge as at this door, as a trial.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole answer.")] = False,
    timeout: Annotated[float, typer.Option(min=0.01, help="Seconds.")] = 10,
    url: Url = None,
    key: Key = None,
    gallery: GalleryId = None,
) -> None:
    """Ask who this is.

    Exits with 0 for match, 1 unknown, 2 an error, 3 ambiguous, 4 denied, 5 no_face, 6 low_quality and 7 not_live.
    """
    from kcnrc.client import Client

    images = [sys.stdin.buffer.read() if str(frame) == "-" else frame.read_bytes() for frame in frames]
    with Client(url, key, gallery=gallery, timeout=timeout) as client:
        ask = client.identify if person_id is None else partial(client.verify, person_id)
        answer = ask(*images, door=door)
    if as_json:
        print(answer.model_dump_json())
    else:
        who = (answer.person.id, answer.person.name) if answer.person else (None, None)
        row = (answer.decision, *who, answer.score, answer.threshold, answer.detail)
        print_table(
            ("decision", "person", "name", "score", "threshold", "detail"),
            [["-" if one is None else one for one in row]],
        )
        if answer.candidates:
            print()
            print_table(("candidate", "score"), [(one.person_id, one.score) for one in answer.candidates])
    raise typer.Exit(EXIT_CODES[answer.decision])


def enroll(
    source: Annotated[
        Path, typer.Argument(exists=True, help="A folder of <person>/<photo> or <person>.jpg, or a CSV file.")
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Have the service check everything and store nothing.")
    ] = False,
    report: Annotated[Path, typer.Option(dir_okay=False, help="Gets a row for each refusal.")] = Path("refusals.csv"),
    timezone: Annotated[str | None, typer.Option(help="For dates without an offset, such as Europe/Berlin.")] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="For dates such as 01/02/2027.")] = None,
    encoding: Annotated[str | None, typer.Option(help="For a CSV that is not Unicode, such as cp1252.")] = None,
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
    workers: Annotated[int, typer.Option(min=1, max=64, help="Requests at once.")] = 6,
    url: Url = None,
    key: Key = None,
    gallery: GalleryId = None,
) -> None:
    """Enrol many people, and end leavers' access.

    Safe to run again. Exits with 1 if anything was refused, and 2 on an error.
    """
    from concurrent.futures import ThreadPoolExecutor

    from kcnrc.cli.progress import with_progress
    from kcnrc.client import Client
    from kcnrc.importing.access import apply_limits
    from kcnrc.importing.upload import upload

    roster = _read(source, timezone, date_order, encoding, metadata_column or [])
    print(*roster.notes, sep="\n", end="\n" if roster.notes else "")
    if report.resolve() == source.resolve():
        raise InvalidInput("bad_option", "--report would overwrite the file that is being imported.")
    flags = {"dry_run": dry_run, "allow_lookalike": allow_lookalike, "allow_mismatch": allow_mismatch}
    options, added, already_there, restricted = {name: True for name, given in flags.items() if given}, 0, 0, 0
    pictured = [entry for entry in roster.entries.values() if entry.photos]
    everyone = list(roster.limits | roster.entries)
    with Client(url, key, gallery=gallery, timeout=120, retries=5) as client, ThreadPoolExecutor(workers) as pool:
        if features and features != (found := client.model().features):
            raise InvalidInput("bad_option", f"The gallery uses `{found}` features, not `{features}`.")
        _write_report(report, roster.refusals)  # Finds out now if it cannot be written.
        try:
            # Before any photo, so that nothing that befalls a photo keeps a leaver in.
            outcomes = pool.map(lambda person_id: apply_limits(client, roster, person_id, dry_run=dry_run), everyone)
            for outcome in with_progress(outcomes, len(everyone), "Checking access"):
                restricted += outcome.restricted
                roster.refusals += outcome.refusals
            if pictured and not features:
                _refuse_classic(client.model().features)
            tallies = pool.map(lambda entry: upload(client, entry, options), pictured)
            for tally in with_progress(tallies, len(pictured), "Enrolling"):
                added, already_there = added + tally.added, already_there + tally.already_there
                roster.refusals += tally.refusals
        finally:
            pool.shutdown(cancel_futures=True)
            _write_report(report, roster.refusals)
            print(
                f"{len(everyone)} people: {added} photos {'would be added' if dry_run else 'added'}, "
                f"{already_there} already there, {len(roster.refusals)} refused."
            )
            if roster.limits:
                print(f"Access {'would be' if dry_run else 'was'} ended or narrowed for {restricted} of them.")
            _warn_of_kept_access(roster.refusals)
    if roster.refusals:
        shown = roster.refusals[:_REFUSALS_SHOWN]
        print_table(
            ("person", "line", "reason", "detail"),
            [(one.person_id, one.line or "", one.reason, one.detail) for one in shown],
        )
        print(f"Every refusal is in {report}.")
        raise typer.Exit(1)


def _read(
    source: Path, timezone: str | None, order: Literal["dmy", "mdy"] | None, encoding: str | None, metadata: list[str]
) -> "Roster":
    from zoneinfo import ZoneInfo

    from kcnrc.importing.roster import read_folder
    from kcnrc.importing.table import read_table

    try:
        zone = ZoneInfo(timezone) if timezone else None
    except (KeyError, ValueError, OSError):
        raise InvalidInput("bad_option", "--timezone must be a name such as Europe/Berlin or UTC.") from None
    if source.is_dir():
        return read_folder(source)
    return read_table(source, encoding=encoding, zone=zone, order=order, metadata_columns=metadata)


def _refuse_classic(features: str) -> None:
    if features == "classic":
        raise InvalidInput(
            "classic_features",
            "The gallery uses `classic` features, which turn many genuine people away. Give the service its "
            "weights (`kcnrc models pull`) and switch to `sface`, or add --features classic to go ahead.",
        )


def _warn_of_kept_access(refusals: list["Refusal"]) -> None:
    """Names every one, on standard error, as the table shows only the first refusals."""
    from kcnrc.importing.roster import MAY_KEEP_ACCESS

    for one in refusals:
        if one.reason == MAY_KEEP_ACCESS:
            print(f"WARNING: {one.person_id!r} (line {one.line}) may still have access: {one.detail}", file=sys.stderr)


def _write_report(path: Path, refusals: list["Refusal"]) -> None:
    from kcnrc.plumbing.spreadsheets import BYTE_ORDER_MARK, csv_text

    rows = [("person_id", "photo", "line", "reason", "detail"), *(vars(one).values() for one in refusals)]
    path.write_text(BYTE_ORDER_MARK + csv_text(rows), encoding="utf-8", errors="replace", newline="")
