"""Amends a backup with what was taken away since, and says in words what the restore will do.

People, faces and keys that were removed or restricted stay so, and events stay. A door goes back whole, and is locked
down unless it is known to be the same as now.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection

from kcnrc.auth.keys import leave_gallery
from kcnrc.doors import lockdown
from kcnrc.doors.devices import camera_of, described, unlock_of
from kcnrc.people import keeping
from kcnrc.people.fields import loses_access, narrowed
from kcnrc.schemas.consent import is_refusal
from kcnrc.schemas.doors import DoorFields
from kcnrc.schemas.people import Held
from kcnrc.store import doors, faces, galleries, keys, later_rows, people, schedules, switching, tables, webhooks
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.doors import DoorRow
from kcnrc.store.people import PersonRow


class Opened(NamedTuple):
    connection: Connection
    cipher: Cipher


def keep_what_was_taken_away(backup: Opened, live: Opened) -> Iterator[str]:
    then, today = backup.connection, live.connection
    gone, doors_then, galleries_then = later_rows.removed(then, today), doors.every(then), galleries.every(then)
    for table, row_ids in later_rows.lacking(then, today).items():
        yield from [f"It loses {len(row_ids)} of the {table.name}, which the backup lacks."] if row_ids else []
    later_rows.keep_events(then, today, backup.cipher, live.cipher)
    yield from _keep_people(backup, live, gone[tables.people])
    later_rows.remove(then, today, gone)
    later_rows.keep_erased_ids(then, today)
    later_rows.keep_webhooks(then, today)
    yield from (f"It keeps the revocation of key {name!r}." for name in later_rows.keep_keys(then, today))
    for gallery in galleries_then:
        if gallery.row_id not in gone[tables.galleries]:
            _keep_settings(then, gallery, galleries.find(today, gallery.id) or gallery)
            keeping.erase_refusers(then, backup.cipher, gallery)
            continue
        yield f"It keeps the deletion of gallery {gallery.id}."
        if gallery.id != tables.DEFAULT_GALLERY:  # Which is only ever emptied.
            leave_gallery(then, gallery.id)
            webhooks.leave_gallery(then, backup.cipher, gallery.id)
    yield from (f"Door {door.id} is deleted." for door in doors_then if not doors.find(then, door.id))
    for table in (tables.faces, tables.strangers, tables.snapshots, tables.webhooks):
        yield from [f"It keeps the erasure of {len(gone[table])} of the {table.name}."] if gone[table] else []


def lock_doors_down(backup: Opened, live: Opened | None) -> Iterator[str]:
    for door in doors.every(backup.connection):
        today = live and doors.find(live.connection, door.id)
        differences = list(_differences(backup, door, live, today)) if live and today else ["nothing to compare with"]
        if differences:
            # A lockdown of its own that has ended since must not outlast this one.
            modes = (one.mode_after_lockdown or one.mode for one in (door, today or door))
            afterwards = next((mode for mode in modes if mode != "lockdown"), door.mode)
            lockdown.set_mode(backup.connection, None, door, "lockdown", afterwards=afterwards)
            yield f"Door {door.id} comes back in lockdown: {'; '.join(differences)}."
    if any(door.mode_after_lockdown for door in doors.every(backup.connection)):
        yield "Start the service, check the doors, and end the lockdown with `kcnrc lockdown --lift`."


def what_is_missing(backup: Opened) -> Iterator[str]:
    for gallery in galleries.every(backup.connection):
        with_faces = faces.owners(backup.connection, gallery.row_id)
        everyone = people.walk(*backup, gallery.row_id)
        if ids := [one.id for one in everyone if one.row_id not in with_faces and not is_refusal(one.consent)]:
            yield f"In gallery {gallery.id}, {len(ids)} will have no face until enrolled or synced again: {ids}."
    if not any(key.role == "admin" and key.galleries is None and not key.revoked_at for key in keys.every(backup[0])):
        yield "No admin key will be left; make one with `kcnrc keys create --name admin --role admin`."


def _keep_people(backup: Opened, live: Opened, erased: set[int]) -> Iterator[str]:
    for gallery in galleries.every(backup.connection):
        everyone_now = {person.id: person for person in people.walk(*live, gallery.row_id)}
        damaged_now = {person.row_id for person in everyone_now.values() if person.damaged}
        for person in people.walk(*backup, gallery.row_id):
            if person.row_id in erased:
                yield f"It keeps the erasure of {person.id!r}."
            elif person.row_id in damaged_now and not person.damaged:
                people.save(*backup, gallery.row_id, replace(person, active=False))
                yield f"{person.id!r} comes back suspended, as their present record is damaged."
            elif (today := everyone_now.get(person.id, person)) != person and not person.damaged:
                kept = people.save(*backup, gallery.row_id, _restricted(person, today))
                if loses_access(person, kept):
                    what = "suspension" if kept.active != person.active else "restriction"
                    yield f"It keeps the {what} of {person.id!r}."


def _restricted(then: PersonRow, today: PersonRow) -> PersonRow:
    held = then.held.model_dump(exclude={"no_consent"}) | today.held.model_dump(exclude_defaults=True)
    held["without_groups"] = sorted({*then.held.without_groups, *today.held.without_groups})
    return replace(
        narrowed(then, vars(today)),
        name=today.name and then.name,
        metadata={name: value for name, value in then.metadata.items() if name in today.metadata},
        roster_photos=dict(then.roster_photos.items() & today.roster_photos.items()),  # A sync then adds today's.
        held=Held(**held),
        listed=then.listed and today.listed,
        # Going back would erase someone who is to be kept, or keep someone who is to be erased.
        **{name: getattr(today, name) for name in ("consent", "retain_until", "suspended_at")},
    )


def _keep_settings(backup: Connection, gallery: galleries.GalleryRow, live: galleries.GalleryRow) -> None:
    then, today = gallery.settings, live.settings
    settings = then | {
        "false_accept_rate": min(then["false_accept_rate"], today["false_accept_rate"]),
        "threshold": today["threshold"] and then["threshold"] and max(then["threshold"], today["threshold"]),
        "store_crops": then["store_crops"] and today["store_crops"],
        "learn": then.get("learn", False) and today.get("learn", False),
        "erase_leavers_after_days": today.get("erase_leavers_after_days"),
    }
    model_version = max(gallery.model_version, live.model_version)
    galleries.change(backup, gallery.row_id, settings=settings, model_version=model_version)
    if not settings["store_crops"]:
        faces.remove_crops(backup, gallery.row_id)
    if switching.faces_without_crops(backup, gallery.row_id):
        switching.discard(backup, gallery.row_id)
        galleries.change(backup, gallery.row_id, next_features=None, next_pipeline=None)


def _differences(backup: Opened, door: DoorRow, live: Opened, today: DoorRow) -> Iterator[str]:
    (then, devices_then), (now, devices_now) = _set_up(backup, door), _set_up(live, today)
    for name, value in then.items():
        if value != (other := now.get(name, value)):
            if isinstance(value, dict) and isinstance(other, dict) and value.keys() == other.keys():
                parts = [part for part in value if value[part] != other[part]]
                value, other = ({part: one[part] for part in parts} for one in (value, other))
            yield f"{name} is {json.dumps(other)} now, and goes back to {json.dumps(value)}"
        elif devices_then.get(name) != devices_now.get(name):
            yield f"{name} has another address, request or password now"


def _set_up(database: Opened, door: DoorRow) -> tuple[dict[str, Any], dict[str, Any]]:
    """All that was set for a door as it may be shown, and its devices whole."""
    shown = described(database.cipher, door).model_dump(mode="json", include=set(DoorFields.model_fields))
    for schedule in schedules.by_id(database.connection, door.schedules.values()).values():
        shown[f"schedule {schedule.id}"] = schedule.model_dump(mode="json")
    try:
        return shown, {"camera": camera_of(database.cipher, door), "unlock": unlock_of(database.cipher, door)}
    except Damaged:
        return shown, {"camera": object(), "unlock": object()}  # Equal to nothing.
