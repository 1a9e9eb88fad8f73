"""Says in words what a restore will do."""

import json
from collections.abc import Iterator
from contextlib import suppress

from sqlalchemy import Connection, func, select

from kcnrc.store import backup_file, keys, people, tables
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.restore_merge import Merged
from kcnrc.store.salvage import Row

_SINGULAR = {"galleries": "gallery", "keys": "key", "webhooks": "webhook"}
_UNREMARKABLE = {
    "model_version",
    "queued_through",
    "last_error",
    "home_gallery",
    "held",
    "listed",
    "mode_after_lockdown",
}
_LEARNED_AGAIN = {tables.door_samples.name, tables.liveness_scores.name}  # From traffic; the report omits them.
_REPEAT = "repeat the erasures, suspensions, revocations and other changes of access made since the backup"
NOTHING_TO_MERGE = (
    "There is no later data here to compare it with. Whoever was erased or suspended since is back, and keys revoked "
    f"since work again. Before doors use it, {_REPEAT}."
)


def age(backup: Connection) -> str:
    made_at = backup_file.made_at(backup)
    moment = made_at or backup.scalar(select(func.max(tables.events.c.time)))
    if moment is None:
        return "The backup does not say how old it is."
    hours, minutes = divmod(max(int((tables.now() - moment).total_seconds()), 0) // 60, 60)
    old = f"{hours // 24} days" if hours >= 48 else f"{hours} h {minutes} min"
    if made_at:
        return f"The backup was made on {moment:%Y-%m-%d at %H:%M} UTC, and is {old} old."
    return f"The backup's last event was on {moment:%Y-%m-%d at %H:%M} UTC, so it is up to {old} old."


def changes(merged: Merged, backup: Connection, cipher: Cipher) -> Iterator[str]:
    yield "This replaces the existing data."
    if merged.other_installation:
        yield f"The backup is of another installation, so the changes made here do not apply to it; {_REPEAT}."
    for table, rows in merged.deleted.items():
        if table in ("faces", "strangers", "snapshots"):
            yield from [f"It keeps the erasure of {len(rows)} of the {table}."] if rows else []
        elif table not in _LEARNED_AGAIN:
            what = "erasure" if table == "people" else "deletion"
            yield from (f"It keeps the {what} of {_name(table, row, cipher)}." for row in rows)
    for table, pairs in merged.changed.items():
        for row, kept in pairs:
            for column in sorted(kept.keys() - _UNREMARKABLE):
                what = {"active": "suspension", "revoked_at": "revocation"}.get(column, f"later `{column}`")
                yield f"It keeps the {what} of {_name(table, row, cipher)}."
    if merged.events:
        yield f"It keeps {merged.events} later events."
    for table, count in merged.newer.items():
        if count and table not in _LEARNED_AGAIN:
            yield f"It loses {count} of the {table}, which the backup lacks."
    if merged.unreadable:
        counts = ", ".join(f"{count} of the {table}" for table, count in merged.unreadable.items())
        yield f"The existing database is damaged, and up to {counts} could not be read."
        yield f"What only they recorded is lost. Before doors use it, check and {_REPEAT}."
    if not any(key.role == "admin" and key.galleries is None and not key.revoked_at for key in keys.every(backup)):
        yield "No admin key will be left; make one with `kcnrc keys create --name admin --role admin`."


def _name(table: str, row: Row, cipher: Cipher) -> str:
    if table != "people":
        kind = _SINGULAR.get(table, table.removesuffix("s"))
        return f"{kind} {row['name']!r} ({row['id']})" if row.get("name") else f"{kind} {row['id']}"
    with suppress(Damaged):
        return repr(json.loads(cipher.decrypt(row["profile"], people.profile_context(row["id_digest"])))["id"])
    return f"person number {row['key']}"
