"""Copies the events that a backup lacks into it, and notes what they say."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sqlalchemy import Connection, func, insert, select

from kcnrc.store import copying, events, galleries, tables
from kcnrc.store.restore_rules import DELETED, told_by
from kcnrc.store.salvage import Row, Salvage

_BATCH = 500
_EVENTS = tables.events


@dataclass
class LaterEvents:
    count: int = 0
    complete: bool = False  # Every event since the backup was read, so a deletion without one is damage.
    told: dict[str, dict[Any, Row]] = field(default_factory=lambda: defaultdict(dict))  # By table, then by row.
    deleted_galleries: set[str] = field(default_factory=set)
    galleries_without_crops: set[str] = field(default_factory=set)
    # Ranges of keys, by table, that the last restore dropped as too new. Those rows were not deleted.
    dropped_before: dict[str, list[list[int]]] = field(default_factory=dict)


def copy_into(backup: Connection, live: Salvage, other_people: Collection[int]) -> LaterEvents:
    """`other_people` are numbers that mean someone else in the backup, as when two hosts went on from one."""
    later, newest = LaterEvents(), events.newest_sequence(backup)
    oldest_time = backup.scalar(select(func.min(_EVENTS.c.time)))
    gallery_keys = {row.id: row.row_id for row in galleries.every(backup)}
    rows, unbroken_to = live.rows(_EVENTS, _EVENTS.c.keys(), newest), None
    clashing: list[Row] = []  # The backup has other events under their numbers.
    while batch := list(islice(rows, _BATCH)):
        shared = events.stored_ids(backup, [event["id"] for event in batch])
        taken = set(backup.scalars(select(_EVENTS.c.key).where(_EVENTS.c.key.in_([event["key"] for event in batch]))))
        new: list[Row] = []
        for event in batch:
            if (event["key"] == newest and event["id"] in shared) or event["key"] - 1 == unbroken_to:
                unbroken_to = event["key"]
            if event["type"] == "backup.restored" and "dropped" in (event["detail"] or {}):
                later.dropped_before = event["detail"]["dropped"]
            if event["id"] in shared or (oldest_time and event["time"] < oldest_time):
                continue
            shared.add(event["id"])
            if event["person"] in other_people:
                event["person"] = None
            with suppress(LookupError, TypeError, ValueError, AttributeError):  # Its detail is garbled.
                _note(later, event, gallery_keys.get(event["gallery"]))
            (clashing if event["key"] in taken else new).append(event)
            later.count += 1
        if new:
            backup.execute(insert(_EVENTS), new)
    copying.continue_numbering(backup, live.used_keys())
    for event in clashing:
        backup.execute(insert(_EVENTS), {name: value for name, value in event.items() if name != "key"})
    later.complete = live.last_keys is not None and unbroken_to == live.last_keys.get(_EVENTS.name, 0)
    return later


def _note(later: LaterEvents, event: Row, gallery_key: int | None) -> None:
    for table, name, values in told_by(event, gallery_key):
        told = later.told[table.name]
        if told.get(name) is not DELETED:
            told[name] = values if values is DELETED else told.get(name, {}) | values
    if event["type"] == "gallery.deleted":
        later.deleted_galleries.add(event["gallery"])
    if event["type"] == "gallery.updated" and event["detail"].get("store_crops") is False:
        later.galleries_without_crops.add(event["gallery"])
