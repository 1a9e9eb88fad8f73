"""Finding people. Names are encrypted in the database, so each process keeps an index of them in memory."""

import heapq
import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

from kcnrc.errors import InvalidInput
from kcnrc.people.records import described
from kcnrc.schemas.common import Page
from kcnrc.schemas.people import Group, PeopleQuery, Person
from kcnrc.schemas.spelling import folded
from kcnrc.store import doors, events, galleries, people
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.people import PersonRow, Validity
from kcnrc.store.tables import now

_MOST_CHANGES = 10_000  # Past this, everyone is read again.
_INDEXING_S = 60


class _Standing(NamedTuple):
    groups: frozenset[str]
    source: str | None  # If it lists them now.
    validity: Validity


_shared_standing = lru_cache(4096)(_Standing)  # Most people have the same one as many others.


@dataclass
class _Index:
    """One gallery's people, by row id and in its order."""

    texts: dict[int, str] = field(default_factory=dict)  # The folded name and id, which also sorts them.
    standings: dict[int, _Standing] = field(default_factory=dict)
    sequence: int | None = None  # The newest event that it reflects.
    lock: threading.Lock = field(default_factory=threading.Lock)

    def put(self, person: PersonRow) -> None:
        self.texts[person.row_id] = f"{folded(person.name or '')}\n{folded(person.id)}".strip()
        source = person.source if person.listed else None
        self.standings[person.row_id] = _shared_standing(frozenset(person.groups), source, person.validity)

    def matching(self, wanted: PeopleQuery) -> list[int]:
        texts, standings, moment = self.texts, self.standings, now()
        first, *rest = sorted(set(folded(wanted.search).split()), key=len, reverse=True) or [""]
        found = [one for one, text in texts.items() if first in text]
        for word in rest:
            found = [one for one in found if word in texts[one]]
        if (wanted.group, wanted.source, wanted.has_access) == (None, None, None):
            return found
        fitting = {
            standing
            for standing in set(standings.values())
            if (wanted.group is None or wanted.group in standing.groups)
            and wanted.source in (None, standing.source)
            and wanted.has_access in (None, not standing.validity.denial(moment))
        }
        return [one for one in found if standings[one] in fitting]

    def following(self, found: list[int], wanted: PeopleQuery) -> list[int]:
        """The page that follows the cursor, and one more."""
        texts, after = self.texts, int(wanted.cursor or 0)
        if wanted.sort == "enrolment":
            return found[bisect_right(found, after) :][: wanted.limit + 1]
        if after:
            if (last := texts.get(after)) is None:
                raise InvalidInput("invalid_field", "cursor: is not in this list any more; start again without it.")
            found = [one for one in found if texts[one] > last or (one > after and texts[one] == last)]
        return heapq.nsmallest(wanted.limit + 1, found, key=texts.__getitem__)


class Directory:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._indexes: dict[int, _Index] = {}  # By gallery.
        self._indexed_to = 0  # An event's sequence number.

    def page(self, gallery: GalleryRow, wanted: PeopleQuery) -> Page[Person]:
        with self._current(gallery) as index, self._store.database.consistent_read() as connection:
            found = index.matching(wanted)
            row_ids = index.following(found, wanted)
            rows = people.by_row_ids(connection, self._store.cipher, row_ids)
            items = described(connection, [rows[one] for one in row_ids[: wanted.limit] if one in rows])
        return Page(items=items, total=len(found), next=str(row_ids[-2]) if len(row_ids) > wanted.limit else None)

    def groups(self, gallery: GalleryRow) -> list[Group]:
        """Those that a person or a door of the gallery has, by name."""
        with self._current(gallery) as index, self._store.database.consistent_read() as connection:
            members = Counter(chain.from_iterable(standing.groups for standing in index.standings.values()))
            at_door = {
                door.id: {*(door.allowed_groups or []), *door.schedules}
                for door in doors.every(connection)
                if door.gallery == gallery.id
            }
        return [
            Group(id=name, people=members[name], doors=[door for door, names in at_door.items() if name in names])
            for name in sorted(set(members).union(*at_door.values()), key=lambda name: (folded(name), name))
        ]

    def update_indexes(self) -> None:
        """Keeps every index current, so that no search waits for one and no erased name lingers."""
        with self._store.database.read() as connection:
            rows = galleries.every(connection)
            newest = events.newest_sequence(connection)
            changed = events.galleries_with_people_changed(connection, self._indexed_to or newest)
        for gone in set(self._indexes) - {row.row_id for row in rows}:
            del self._indexes[gone]
        for row in rows:
            if row.id in changed or row.row_id not in self._indexes:
                with self._current(row):
                    pass
        self._indexed_to = newest

    @contextmanager
    def _current(self, gallery: GalleryRow) -> Iterator[_Index]:
        """Every change to a person is an event, so the events since tell whom to read again."""
        index = self._indexes.setdefault(gallery.row_id, _Index())
        with index.lock:
            if index.sequence is None or not self._caught_up(index, gallery):
                read = partial(_everyone, gallery=gallery.row_id)
                is_large = gallery.revision > _MOST_CHANGES  # Each face that was ever enrolled counts.
                index.sequence, index.texts, index.standings = (
                    self._store.read_in_worker(read, _INDEXING_S) if is_large else read(self._store)
                )
            yield index

    def _caught_up(self, index: _Index, gallery: GalleryRow) -> bool:
        with self._store.database.consistent_read() as connection:
            if len(changed := events.people_changed(connection, gallery.id, index.sequence or 0)) > _MOST_CHANGES:
                return False
            rows = people.by_row_ids(connection, self._store.cipher, changed)
            for row_id in sorted(changed):
                if row_id in rows:
                    index.put(rows[row_id])
                elif row_id in index.texts:
                    del index.texts[row_id], index.standings[row_id]
            index.sequence = events.newest_sequence(connection)
        return True


def _everyone(store: Store, gallery: int) -> tuple[int, dict[int, str], dict[int, _Standing]]:
    index = _Index()
    with store.database.consistent_read() as connection:
        for person in people.walk(connection, store.cipher, gallery):
            index.put(person)
        return events.newest_sequence(connection), index.texts, index.standings
