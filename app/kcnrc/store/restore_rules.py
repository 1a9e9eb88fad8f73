"""What a restore keeps of the data that it replaces. It never gives back what was taken away since the backup.

A table whose rows can be deleted, or whose columns grant access, needs a `Rule`, and its events a case in
`changes_in_event`. Events, their private changes, schedules and erased ids need none: they are copied whole.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from operator import or_
from typing import Any

from sqlalchemy import Table

from kcnrc.store import tables
from kcnrc.store.salvage import Row

DELETED: Row = {"deleted": True}


@dataclass(frozen=True)
class Rule:
    table: Table
    named_by: str  # The column by which events name a row.
    # For each column that does not simply go back: its value, from the backup's and the later one.
    merge: Mapping[str, Callable[[Any, Any], Any]] = field(default_factory=dict)
    deletable: bool = True


def _later(_: Any, later: Any) -> Any:
    return later


def _unless_removed(then: Any, later: Any) -> Any:
    return later and then


def _common(then: list[str] | None, later: list[str] | None) -> list[str] | None:
    """None stands for all."""
    if then is None or later is None:
        return later if then is None else then
    return [one for one in then if one in later]


def _earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def _latest(*moments: datetime | None) -> datetime | None:
    return max(filter(None, moments), default=None)


def _last_of(*order: str) -> Callable[[str, str], str]:
    return lambda *values: max(values, key=order.index)


def _all_held(then: Row | None, later: Row | None) -> Row | None:
    if not (then and later):
        return then or later
    return (
        then | later | {"without_groups": sorted({*then.get("without_groups", []), *later.get("without_groups", [])})}
    )


def _stricter_settings(then: Row, later: Row) -> Row:
    """A hand-set threshold that was raised or given up does not come back."""
    return then | {
        "false_accept_rate": min(then["false_accept_rate"], later["false_accept_rate"]),
        "threshold": later["threshold"] and then["threshold"] and max(then["threshold"], later["threshold"]),
        "store_crops": then["store_crops"] and later["store_crops"],
        "learn": then.get("learn", False) and later.get("learn", False),
    }


# Owners come before what they own.
RULES = (
    Rule(tables.galleries, "id", {"settings": _stricter_settings, "model_version": max}),
    Rule(
        tables.people,
        "key",
        {
            "active": min,
            "groups": _common,
            "valid_from": _latest,
            "valid_until": _earliest,
            "retain_until": _later,  # Going back to an earlier date would erase the person.
            "held": _all_held,
            "listed": min,
        },
    ),
    Rule(tables.faces, "id"),
    Rule(tables.strangers, "gallery"),
    Rule(
        tables.keys,
        "id",
        {"revoked_at": _earliest, "galleries": _common, "home_gallery": _later, "allowed_groups": _common},
        deletable=False,
    ),
    Rule(
        tables.doors,
        "id",
        {
            "allowed_groups": _common,
            "mode": _last_of("normal", "observe", "lockdown"),
            "liveness": _last_of("off", "report", "enforce"),
            "gallery": _later,
            "camera": _unless_removed,
            "unlock": _unless_removed,
            "zone": _later,
            "min_face": _later,
            "schedules": or_,
            "snapshot_days": min,
            "mode_after_lockdown": _later,
        },
    ),
    Rule(tables.door_samples, "key"),
    Rule(tables.liveness_scores, "key"),
    Rule(tables.snapshots, "key"),
    Rule(tables.webhooks, "id", {"galleries": _common, "types": _common, "queued_through": max, "last_error": _later}),
)


def changes_in_event(event: Row, gallery_row_id: int | None) -> Iterator[tuple[Table, Any, Row]]:
    """The rows that an event changed, each with its new values. They stand in for rows that cannot be read."""
    detail = event["detail"] or {}
    match event["type"]:
        case "gallery.deleted":
            yield tables.galleries, event["gallery"], DELETED
        case "person.erased":
            yield tables.people, event["person"], DELETED
        case "person.updated" | "person.enrolled":
            dates = {name: detail[name] for name in ("valid_from", "valid_until", "retain_until") if name in detail}
            dates = {name: text and datetime.fromisoformat(text) for name, text in dates.items()}
            yield tables.people, event["person"], detail | dates
        case "face.erased":
            yield from ((tables.faces, face, DELETED) for face in detail["faces"])
        case "face.learned":
            yield from ((tables.faces, face, DELETED) for face in detail["replaced"])
        case "strangers.erased":
            yield tables.strangers, gallery_row_id, DELETED
        case "key.revoked":
            yield tables.keys, detail["key_id"], {"revoked_at": event["time"]}
        case "door.updated":
            yield tables.doors, event["door"], detail
        case "door.deleted":
            yield tables.doors, event["door"], DELETED
        case "webhook.deleted":
            yield tables.webhooks, detail["webhook_id"], DELETED
