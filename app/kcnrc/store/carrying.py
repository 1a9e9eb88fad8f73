"""Amends a working copy of a backup with what has happened since, by the rules in `restore_rules`."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from kcnrc.store import copying, faces, galleries, later_events, people, switching, tables
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.later_events import LaterEvents
from kcnrc.store.restore_rules import DELETED, RULES, Rule
from kcnrc.store.salvage import Row, Salvage

# With its key, one of these tells a row from another that got the same key on another host.
_IDENTITY = ("id", "id_digest", "created_at")
_ALSO_READ = ("gallery", "name", "profile")


@dataclass
class Carried:
    """Rows are the backup's, and each dict is by table."""

    other_installation: bool = False
    deleted: dict[str, list[Row]] = field(default_factory=dict)
    changed: dict[str, list[tuple[Row, Row]]] = field(default_factory=dict)  # Each row, and the values that it kept.
    newer: dict[str, int] = field(default_factory=dict)  # How many rows the backup lacks.
    unreadable: dict[str, int] = field(default_factory=dict)
    events: int = 0
    dropped: dict[str, list[list[int]]] = field(default_factory=dict)  # For the next restore; see `LaterEvents`.


def carry_across(backup: Connection, live: Salvage, cipher: Cipher, live_cipher: Cipher | None) -> Carried:
    carried, last = Carried(), copying.last_keys(backup)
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
    carried.other_installation = bool(made_together) and not any(made_together)
    if carried.other_installation:
        carried.newer = {name: len(rows) for name, rows in today.items()}
        carried.newer["events"] = sum(1 for _ in live.rows(tables.events, [], 0))
        copying.continue_numbering(backup, live.used_keys())
    else:
        events = later_events.copy_into(backup, live, other_people)
        for rule in RULES:
            name = rule.table.name
            _note_newer(rule, backup, today[name].keys() - same[name].keys(), events, carried)
            _apply(rule, backup, live, same[name], events, carried)
        _carry_profiles(backup, same["people"], cipher, live_cipher)
        _carry_outbox(backup, live, list(same["webhooks"]))
        _finish_deletions(backup, same, events, carried)
        carried.events = events.count
    _carry_revoked_keys(backup, live, last.get("keys", 0), related=not carried.other_installation)
    carried.unreadable = {name: len(keys) for name, keys in live.unreadable.items() if keys}
    return carried


def _rows(backup: Connection, rule: Rule) -> list[Row]:
    return [dict(row) for row in backup.execute(select(*rule.table.c[tuple(_names(rule))])).mappings()]


def _note_newer(rule: Rule, backup: Connection, newer: set[int], events: LaterEvents, carried: Carried) -> None:
    name, restored = rule.table.name, set(backup.scalars(select(rule.table.c.key)))
    carried.newer[name] = len(newer)
    if dropped := newer | (_keys_in(events.dropped_before.get(name, [])) - restored):
        carried.dropped[name] = _ranges(dropped)


def _names(rule: Rule) -> list[str]:
    return [name for name in ("key", *_IDENTITY, *_ALSO_READ, *rule.merge) if name in rule.table.c]


def _apply(
    rule: Rule, backup: Connection, live: Salvage, today: dict[int, Row], events: LaterEvents, carried: Carried
) -> None:
    table, told = rule.table, events.told[rule.table.name]
    deleted, changed = carried.deleted.setdefault(table.name, []), carried.changed.setdefault(table.name, [])
    # Where events are missing, a row counts as deleted if the live database once had it, and plainly has it no more.
    last_key = float("inf") if live.last_keys is None else live.last_keys.get(table.name, 0)
    dropped = _keys_in(events.dropped_before.get(table.name, []))
    for row in _rows(backup, rule):
        key = row["key"]
        later = today.get(key) or told.get(row[rule.named_by])
        vanished = key not in today and rule.deletable and not events.complete and key <= last_key
        if later is DELETED or (vanished and key not in dropped and live.lacks(table, row)):
            deleted.append(row)
            backup.execute(delete(table).where(table.c.key == key))
        elif later and (kept := _merged(rule, row, later, live)):
            changed.append((row, kept))
            backup.execute(update(table).where(table.c.key == key).values(kept))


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


def _carry_profiles(backup: Connection, today: dict[int, Row], cipher: Cipher, live_cipher: Cipher | None) -> None:
    """A name or metadata that was removed stays so, and consent stays as it was last recorded."""
    if live_cipher is None:
        return
    for key, digest, profile in backup.execute(select(*tables.people.c["key", "id_digest", "profile"])).all():
        if (row := today.get(key)) and row["profile"] != profile:
            with suppress(Damaged):
                then = json.loads(cipher.decrypt(profile, people.profile_context(digest)))
                later = json.loads(live_cipher.decrypt(row["profile"], people.profile_context(row["id_digest"])))
                metadata = {name: value for name, value in then["metadata"].items() if name in later["metadata"]}
                kept = then | {
                    "name": later["name"] and then["name"],
                    "metadata": metadata,
                    "consent": later["consent"],
                }
                profile = cipher.encrypt(json.dumps(kept).encode(), people.profile_context(digest))
                backup.execute(update(tables.people).where(tables.people.c.key == key).values(profile=profile))


def _carry_outbox(backup: Connection, live: Salvage, webhooks: list[int]) -> None:
    """So that what was delivered is not sent again, and what was waiting is not lost."""
    outbox = tables.outbox
    with live.tolerating_damage():
        waiting = select(outbox, tables.events.c.id).join(tables.events).where(outbox.c.webhook.in_(webhooks))
        rows = [dict(row) for row in live.connection.execute(waiting).mappings()]
        backup.execute(delete(outbox).where(outbox.c.webhook.in_(webhooks)))
        for row in rows:
            if event := backup.scalar(select(tables.events.c.key).where(tables.events.c.id == row.pop("id"))):
                backup.execute(insert(outbox), row | {"event": event})


def _finish_deletions(
    backup: Connection, today: dict[str, dict[int, Row]], events: LaterEvents, carried: Carried
) -> None:
    """Removes what else holds or names the deleted rows."""
    refit = {row["gallery"] for name in ("people", "faces", "strangers") for row in carried.deleted[name]}
    for gallery in galleries.every(backup):
        if gallery.row_id in refit:
            galleries.drop_model(backup, gallery.row_id)
        if not gallery.settings["store_crops"] or gallery.id in events.galleries_without_crops:
            faces.remove_crops(backup, gallery.row_id)
            switching.discard(backup, gallery.row_id)
            settings = gallery.settings | {"store_crops": False}
            galleries.change(backup, gallery.row_id, settings=settings, next_features=None, next_pipeline=None)
    gone = events.deleted_galleries | {row["id"] for row in carried.deleted["galleries"]}
    for table in (tables.keys, tables.webhooks):
        for key, listed in backup.execute(select(table.c.key, table.c.galleries)).all():
            if key not in today[table.name] and gone.intersection(listed or []):
                _limit(backup, table, key, [one for one in listed if one not in gone])


def _limit(backup: Connection, table: Table, key: int, gallery_ids: list[str]) -> None:
    """A key or a webhook that is left with no gallery is revoked or deleted."""
    row = table.c.key == key
    if gallery_ids:
        backup.execute(update(table).where(row).values(galleries=gallery_ids))
    elif table is tables.keys:
        backup.execute(update(table).where(row, table.c.revoked_at.is_(None)).values(revoked_at=tables.now()))
    else:
        backup.execute(delete(table).where(row))


def _carry_revoked_keys(backup: Connection, live: Salvage, last_key: int, *, related: bool) -> None:
    """Goes by the key's secret, which KCNRC_ADMIN_KEY could bring back, or give to two installations."""
    keys = tables.keys
    for row in live.rows(keys, keys.c.keys(), last_key):
        if row["revoked_at"]:
            revoke = update(keys).values(revoked_at=func.coalesce(keys.c.revoked_at, row["revoked_at"]))
            known = backup.execute(revoke.where((keys.c.digest == row["digest"]) | (keys.c.id == row["id"]))).rowcount
            if related and not known:
                if backup.scalar(select(keys.c.key).where(keys.c.key == row["key"])):
                    del row["key"]
                backup.execute(insert(keys), row)


def _ranges(keys: Iterable[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for key in sorted(keys):
        if ranges and ranges[-1][1] == key - 1:
            ranges[-1][1] = key
        else:
            ranges.append([key, key])
    return ranges


def _keys_in(ranges: list[list[int]]) -> set[int]:
    return {key for first, last in ranges for key in range(first, last + 1)}
