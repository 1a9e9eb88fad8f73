"""One run over a roster: asking the service what rows change, applying them, and keeping account."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import to_json

from kcnrc import limits
from kcnrc.client import Client
from kcnrc.errors import InvalidInput
from kcnrc.importing.roster import Entry, Refusal, Roster
from kcnrc.importing.upload import Tally, upload
from kcnrc.plumbing.progress import with_progress
from kcnrc.schemas.rosters import RowOutcome

Fields = dict[str, Any]
Rows = dict[str, Fields]  # By person id.
Changes = dict[str, dict[str, Any]]  # `from` and `to`, by field.
CONFLICT = "conflict"  # The reason of what a decision made by hand overrules. It is no failure.
_ROWS_A_WRITE = 25  # Doors wait for each write.
_REQUEST_BYTES = limits.PLAIN_BODY_BYTES - 1024


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    features: str | None = None  # What the gallery must use; `classic` has to be named.
    allow_lookalike: bool = False
    allow_mismatch: bool = False
    allow_erased: Collection[str] = ()
    workers: int = 6


@dataclass
class Report:
    """What a run did, or in a dry run would do. It is right so far even if the run fails."""

    people: int = 0
    changes: dict[str, Changes] = field(default_factory=dict)  # By person id.
    joined: set[str] = field(default_factory=set)
    lost_access: set[str] = field(default_factory=set)
    photos_added: dict[str, int] = field(default_factory=dict)
    photos_replaced: dict[str, int] = field(default_factory=dict)
    photos_already_there: int = 0
    without_faces: set[str] = field(default_factory=set)  # They do not consent, or left long ago.
    refusals: list[Refusal] = field(default_factory=list)

    def note(self, person_id: str, outcome: RowOutcome) -> None:
        own = self.changes.setdefault(person_id, {})
        for name, change in outcome.changes.items():
            own[name] = own.get(name, change) | {"to": change["to"]}
        if outcome.loses_access:
            self.lost_access.add(person_id)
        if outcome.photos_replaced:
            self.photos_replaced[person_id] = outcome.photos_replaced


@dataclass
class Run:
    client: Client
    roster: Roster
    options: Options = field(default_factory=Options)
    report: Report = field(init=False)
    source: str | None = field(default=None, init=False)
    confirmed: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.report = Report(len(self.roster.limits | self.roster.entries), refusals=self.roster.refusals)

    def rows(self, fields_of: Callable[[Entry], Fields]) -> Rows:
        """Each entry's row. A row that was refused, or another spelling of an id, can only take access away."""
        rows = {
            spelling: own.fields | {"only_losses": True}
            for own in self.roster.limits.values()
            for spelling in sorted(own.spellings)
        }
        return rows | {
            one.person_id: fields_of(one) | self._leave_to_return(one) for one in self.roster.entries.values()
        }

    def plan(self, rows: Rows) -> dict[str, RowOutcome]:
        """What each row would change. Notes the service's objections."""
        outcomes = dict(self._send(rows, dry_run=True))
        for person_id, outcome in outcomes.items():
            for objection in outcome.objections:
                if rows[person_id].get("listed", True):
                    self.refuse(person_id, objection.reason, objection.detail)
        return outcomes

    def apply(self, rows: Rows) -> None:
        for person_id, outcome in self._send(rows, dry_run=self.options.dry_run):
            if outcome.enrolled:
                self.report.note(person_id, outcome)

    def upload(self, entries: list[Entry]) -> dict[str, Tally]:
        if entries and not self.options.features and self.client.model().features == "classic":
            raise InvalidInput(
                "classic_features",
                "The gallery uses `classic` features, which turn many genuine people away. Give the service its "
                "weights (`kcnrc models pull`) and switch to `sface`, or add --features classic to go ahead.",
            )
        flags = {name: True for name in ("dry_run", "allow_lookalike", "allow_mismatch") if getattr(self.options, name)}
        origin: Fields = {"source": self.source} if self.source else {"imported": True}

        def send(entry: Entry) -> Tally:
            return upload(self.client, entry, flags | origin | self._leave_to_return(entry))

        tallies, sent = {}, with_progress(self.each(send, entries), len(entries), "Enrolling")
        for entry, tally in zip(entries, sent, strict=True):
            tallies[entry.person_id], self.report.photos_added[entry.person_id] = tally, tally.added
            self.report.photos_already_there += tally.already_there
            self.report.refusals += tally.refusals
        # The plan foresaw some of these, without their photos.
        repeats = {replace(one, photo="", line=None) for tally in tallies.values() for one in tally.refusals}
        self.report.refusals[:] = [one for one in self.report.refusals if replace(one, line=None) not in repeats]
        return tallies

    def check_features(self) -> None:
        if self.options.features and self.options.features != (found := self.client.model().features):
            raise InvalidInput("bad_option", f"The gallery uses `{found}` features, not `{self.options.features}`.")

    def refuse(self, person_id: str, reason: str, detail: str) -> None:
        rows = self.roster.entries.get(person_id) or self.roster.limits.get(person_id)
        self.roster.refuse(person_id, "", rows.line if rows else None, reason, detail)

    def each[T, U](self, work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        pool = ThreadPoolExecutor(self.options.workers)
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)

    def _leave_to_return(self, entry: Entry) -> Fields:
        return {"allow_erased": True} if entry.person_id in self.options.allow_erased else {}

    def _send(self, rows: Rows, *, dry_run: bool) -> Iterator[tuple[str, RowOutcome]]:
        for batch in _batches(rows, limits.ROSTER_ROWS if dry_run else _ROWS_A_WRITE):
            outcomes = self.client.follow_roster(
                batch, source=self.source, dry_run=dry_run, confirmed=self.confirmed
            ).rows
            yield from zip((row["person_id"] for row in batch), outcomes, strict=True)


def _batches(rows: Rows, most: int) -> Iterator[list[Fields]]:
    batch: list[Fields] = []
    size = 0
    for person_id, fields in rows.items():
        row = fields | {"person_id": person_id}
        own_size = len(to_json(row)) + 1
        if len(batch) == most or size + own_size > _REQUEST_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += own_size
    if batch:
        yield batch
