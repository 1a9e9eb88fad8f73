"""Amends a working copy of a backup with what has happened since, by the rules in `restore_rules`."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from kcnrc.schemas.schedules import Schedule
from kcnrc.store import copying, door_samples, faces, galleries, people, private_changes, schedules, switching, tables
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.events import newest_sequence, stored_ids
from kcnrc.store.restore_rules import DELETED, RULES, Rule, changes_in_event
from kcnrc.store.salvage import Row, Salvage

# These tell apart two rows that got the same row id on different hosts.
_IDENTITY = ("id", "id_digest", "created_at")
_ALSO_READ = ("gallery", "person", "name", "profile")
_BATCH = 500
_EVENTS = tables.events


@dataclass
class Merged:
    """What a restore keeps and loses, by table. Rows are the backup's."""

    other_installation: bool = False
    deleted: dict[str, list[Row]] = field(default_factory=dict)
    changed: dict[str, list[tuple[Row, Row]]] = field(default_factory=dict)  # Each row, and the values that it kept.
    newer: dict[str, int] = field(default_factory=dict)  # How many rows the backup lacks.
    unreadable: dict[str, int] = field(default_factory=dict)
    events: int = 0
    dropped: dict[str, list[list[int]]] = field(default_factory=dict)  # For the next restore; see `LaterEvents`.


@dataclass
class LaterEvents:
    count: int = 0
    complete: bool = False  # Every event since the backup was read, so a deletion without one is damage.
    changes: dict[str, dict[Any, Row]] = field(default_factory=lambda: defaultdict(dict))  # By table, then by row.
    deleted_galleries: set[str] = field(default_factory=set)
    galleries_without_crops: set[str] = field(default_factory=set)
    # Ranges of row ids, by table, that the last restore dropped as too new. Those rows were not deleted.
    dropped_before: dict[str, list[list[int]]] = field(default_factory=dict)


def merge(backup: Connection, live: Salvage, cipher: Cipher, live_cipher: Cipher | None) -> Merged:
    merged, last = Merged(), copying.last_row_ids(backup)
    today = {
        rule.table.name: {row["key"]: row for row in live.rows(rule.table, _names(rule), last.get(rule.table.name, 0))}
        for rule in RULES
    }
    same: dict[str, dict[int, Row]] = {name: {} for name in today}  # The live rows that the backup has too.
    other_people, made_together = set(), []
    for rule in RULES:
        for row in _rows(backup, rule):
            if later := today[rule.table.name].get(row["key"]):
                alike = {name: row[name] == later.get(name) for name in _IDENTITY if name in row}
                made_together += [alike["created_at"]] if "created_at" in alike else []
                if any(alike.values()) or not alike:
                    same[rule.table.name][row["key"]] = later
                elif rule.table is tables.people:
                    other_people.add(row["key"])
    merged.other_installation = bool(made_together) and not any(made_together)
    if merged.other_installation:
        merged.newer = {name: len(rows) for name, rows in today.items()}
        merged.newer["events"] = sum(1 for _ in live.rows(tables.events, [], 0))
        copying.continue_numbering(backup, live.used_row_ids())
    else:
        events = _copy_later_events(backup, live, other_people)
        for rule in RULES:
            name = rule.table.name
            _note_newer(rule, backup, today[name].keys() - same[name].keys(), events, merged)
            _apply(rule, backup, live, same[name], events, merged)
        _keep_profiles(backup, same["people"], cipher, live_cipher)
        _keep_outbox(backup, live, list(same["webhooks"]))
        _keep_schedules(backup, live)
        _keep_erased_ids(backup, live, same["galleries"], merged.deleted["people"])
        _keep_private_changes(backup, live, same["people"], cipher, live_cipher)
        _finish_deletions(backup, same, events, merged)
        merged.events = events.count
    _keep_revoked_keys(backup, live, last.get("keys", 0), related=not merged.other_installation)
    merged.unreadable = {name: len(row_ids) for name, row_ids in live.unreadable.items() if row_ids}
    return merged


def _copy_later_events(backup: Connection, live: Salvage, other_people: Collection[int]) -> LaterEvents:
    """Copies the events that the backup lacks. The row ids in `other_people` mean someone else there."""
    later, newest = LaterEvents(), newest_sequence(backup)
    oldest_time = backup.scalar(select(func.min(_EVENTS.c.time)))
    gallery_row_ids = {row.id: row.row_id for row in galleries.every(backup)}
    rows, unbroken_to = live.rows(_EVENTS, _EVENTS.c.keys(), newest), None
    clashing: list[Row] = []  # The backup has other events under their numbers.
    while batch := list(islice(rows, _BATCH)):
        shared = stored_ids(backup, [event["id"] for event in batch])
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
            event |= {name: None for name in ("person", "other_person") if event.get(name) in other_people}
            with suppress(LookupError, TypeError, ValueError, AttributeError):  # Its detail is garbled.
                _note_event(later, event, gallery_row_ids.get(event["gallery"]))
            (clashing if event["key"] in taken else new).append(event)
            later.count += 1
        if new:
            backup.execute(insert(_EVENTS), new)
    copying.continue_numbering(backup, live.used_row_ids())
    for event in clashing:
        backup.execute(insert(_EVENTS), {name: value for name, value in event.items() if name != "key"})
    later.complete = live.last_row_ids is not None and unbroken_to == live.last_row_ids.get(_EVENTS.name, 0)
    return later


def _note_event(later: LaterEvents, event: Row, gallery_row_id: int | None) -> None:
    for table, name, values in changes_in_event(event, gallery_row_id):
        changes = later.changes[table.name]
        if changes.get(name) is not DELETED:
            changes[name] = values if values is DELETED else changes.get(name, {}) | values
    if event["type"] == "gallery.deleted":
        later.deleted_galleries.add(event["gallery"])
    if event["type"] == "gallery.updated" and event["detail"].get("store_crops") is False:
        later.galleries_without_crops.add(event["gallery"])


def _rows(backup: Connection, rule: Rule) -> list[Row]:
    return [dict(row) for row in backup.execute(select(*rule.table.c[tuple(_names(rule))])).mappings()]


def _note_newer(rule: Rule, backup: Connection, newer: set[int], events: LaterEvents, merged: Merged) -> None:
    name, restored = rule.table.name, set(backup.scalars(select(rule.table.c.key)))
    merged.newer[name] = len(newer)
    if dropped := newer | (_row_ids_in(events.dropped_before.get(name, [])) - restored):
        merged.dropped[name] = _ranges(dropped)


def _names(rule: Rule) -> list[str]:
    return [name for name in ("key", *_IDENTITY, *_ALSO_READ, *rule.merge) if name in rule.table.c]


def _apply(
    rule: Rule, backup: Connection, live: Salvage, today: dict[int, Row], events: LaterEvents, merged: Merged
) -> None:
    table, changes = rule.table, events.changes[rule.table.name]
    deleted, changed = merged.deleted.setdefault(table.name, []), merged.changed.setdefault(table.name, [])
    # Where events are missing, a row counts as deleted if the live database once had it, and plainly has it no more.
    last_row_id = float("inf") if live.last_row_ids is None else live.last_row_ids.get(table.name, 0)
    dropped = _row_ids_in(events.dropped_before.get(table.name, []))
    for row in _rows(backup, rule):
        row_id = row["key"]
        later = today.get(row_id) or changes.get(row[rule.named_by])
        vanished = row_id not in today and rule.deletable and not events.complete and row_id <= last_row_id
        if later is DELETED or (vanished and row_id not in dropped and live.lacks(table, row)):
            deleted.append(row)
            backup.execute(delete(table).where(table.c.key == row_id))
        elif later and (kept := _merged(rule, row, later, live)):
            changed.append((row, kept))
            backup.execute(update(table).where(table.c.key == row_id).values(kept))


def _merged(rule: Rule, row: Row, later: Row, live: Salvage) -> Row:
    """The values that differ from the backup's."""
    kept = {}
    for name in rule.merge.keys() & later.keys():
        try:
            if (value := rule.merge[name](row[name], later[name])) != row[name]:
                kept[name] = value
        except (LookupError, TypeError, ValueError):
            live.unreadable[rule.table.name].add(row["key"])
    return kept


def _keep_profiles(backup: Connection, today: dict[int, Row], cipher: Cipher, live_cipher: Cipher | None) -> None:
    """Keeps later removals of a name or metadata, and the latest consent."""
    if live_cipher is None:
        return
    for row_id, digest, profile in backup.execute(select(*tables.people.c["key", "id_digest", "profile"])).all():
        if (row := today.get(row_id)) and row["profile"] != profile:
            with suppress(Damaged):
                then = json.loads(cipher.decrypt(profile, people.profile_context(digest)))
                later = json.loads(live_cipher.decrypt(row["profile"], people.profile_context(row["id_digest"])))
                metadata = {name: value for name, value in then["metadata"].items() if name in later["metadata"]}
                name = later["name"] and then["name"]
                kept = then | {"name": name, "metadata": metadata, "consent": later["consent"]}
                profile = cipher.encrypt(json.dumps(kept).encode(), people.profile_context(digest))
                backup.execute(update(tables.people).where(tables.people.c.key == row_id).values(profile=profile))


def _keep_outbox(backup: Connection, live: Salvage, webhooks: list[int]) -> None:
    """Takes over the live outbox, so that no delivery is repeated or lost."""
    outbox = tables.outbox
    with live.tolerating_damage():
        waiting = select(outbox, tables.events.c.id).join(tables.events).where(outbox.c.webhook.in_(webhooks))
        rows = [dict(row) for row in live.connection.execute(waiting).mappings()]
        backup.execute(delete(outbox).where(outbox.c.webhook.in_(webhooks)))
        for row in rows:
            if event := backup.scalar(select(tables.events.c.key).where(tables.events.c.id == row.pop("id"))):
                backup.execute(insert(outbox), row | {"event": event})


def _keep_schedules(backup: Connection, live: Salvage) -> None:
    """Takes today's schedules, as doors keep the ones that they were given since."""
    for row in live.rows(tables.schedules, tables.schedules.c.keys(), 0):
        with suppress(ValueError):  # It is garbled.
            schedules.save(backup, Schedule(**row))


def _keep_erased_ids(backup: Connection, live: Salvage, same_galleries: Collection[int], erased: list[Row]) -> None:
    table = tables.erased_ids
    later = {(row["gallery"], row["id_digest"]): True for row in erased}  # In case the live rows cannot be read.
    later |= {(row["gallery"], row["id_digest"]): row["by_admin"] for row in live.rows(table, table.c.keys(), 0)}
    known = {
        tuple(row) for one in (table, tables.people) for row in backup.execute(select(*one.c["gallery", "id_digest"]))
    }
    for (gallery, digest), by_admin in later.items():
        if gallery in same_galleries and (gallery, digest) not in known:
            backup.execute(insert(table), {"gallery": gallery, "id_digest": digest, "by_admin": by_admin})


def _keep_private_changes(
    backup: Connection, live: Salvage, same_people: Collection[int], cipher: Cipher, live_cipher: Cipher | None
) -> None:
    table = tables.private_changes
    known = set(backup.scalars(select(table.c.event)))
    for row in live.rows(table, table.c.keys(), 0):
        event_id = row["event"]
        if live_cipher and row["person"] in same_people and event_id not in known and stored_ids(backup, [event_id]):
            with suppress(Damaged):
                changes = json.loads(live_cipher.decrypt(row["changes"], private_changes.context(event_id)))
                private_changes.add(backup, cipher, event_id, row["person"], changes)


def _finish_deletions(
    backup: Connection, today: dict[str, dict[int, Row]], events: LaterEvents, merged: Merged
) -> None:
    """Removes what else holds or names the deleted rows."""
    for person in {row["person"] for row in merged.deleted["faces"]}:
        door_samples.remove(backup, person=person)
    for row_id in set(backup.scalars(select(tables.snapshots.c.key))) - today["snapshots"].keys():
        backup.execute(delete(tables.snapshots).where(tables.snapshots.c.key == row_id))  # No event tells of these.
    refit = {row["gallery"] for name in ("people", "faces", "strangers") for row in merged.deleted[name]}
    for gallery in galleries.every(backup):
        if gallery.row_id in refit:
            galleries.drop_model(backup, gallery.row_id)
        if not gallery.settings["store_crops"] or gallery.id in events.galleries_without_crops:
            faces.remove_crops(backup, gallery.row_id)
            switching.discard(backup, gallery.row_id)
            settings = gallery.settings | {"store_crops": False}
            galleries.change(backup, gallery.row_id, settings=settings, next_features=None, next_pipeline=None)
    gone = events.deleted_galleries | {row["id"] for row in merged.deleted["galleries"]}
    for table in (tables.keys, tables.webhooks):
        for row_id, listed in backup.execute(select(table.c.key, table.c.galleries)).all():
            if row_id not in today[table.name] and gone.intersection(listed or []):
                _limit(backup, table, row_id, [one for one in listed if one not in gone])


def _limit(backup: Connection, table: Table, row_id: int, gallery_ids: list[str]) -> None:
    """A key or a webhook that is left with no gallery is revoked or deleted."""
    row = table.c.key == row_id
    if gallery_ids:
        backup.execute(update(table).where(row).values(galleries=gallery_ids))
    elif table is tables.keys:
        backup.execute(update(table).where(row, table.c.revoked_at.is_(None)).values(revoked_at=tables.now()))
    else:
        backup.execute(delete(table).where(row))


def _keep_revoked_keys(backup: Connection, live: Salvage, last_row_id: int, *, related: bool) -> None:
    """Keeps revocations, by digest too: KCNRC_ADMIN_KEY can bring a key back, or give it to two installations."""
    keys = tables.keys
    for row in live.rows(keys, keys.c.keys(), last_row_id):
        if row["revoked_at"]:
            revoke = update(keys).values(revoked_at=func.coalesce(keys.c.revoked_at, row["revoked_at"]))
            known = backup.execute(revoke.where((keys.c.digest == row["digest"]) | (keys.c.id == row["id"]))).rowcount
            if related and not known:
                if backup.scalar(select(keys.c.key).where(keys.c.key == row["key"])):
                    del row["key"]
                backup.execute(insert(keys), row)


def _ranges(row_ids: Iterable[int]) -> list[list[int]]:
    """The first and last of each run of consecutive numbers."""
    runs = (list(run) for _, run in groupby(enumerate(sorted(row_ids)), lambda pair: pair[1] - pair[0]))
    return [[run[0][1], run[-1][1]] for run in runs]


def _row_ids_in(ranges: list[list[int]]) -> set[int]:
    return {row_id for first, last in ranges for row_id in range(first, last + 1)}
