"""A door's camera and lock, which are stored encrypted because they hold credentials."""

from collections.abc import Container
from typing import Any

from kcnrc.schemas.cameras import Camera, CameraStatus, ShownCamera
from kcnrc.schemas.doors import Door
from kcnrc.schemas.locks import ShownUnlock, Unlock
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.doors import DoorRow, device_context

DEVICES = frozenset({"camera", "unlock"})


def camera_of(cipher: Cipher, door: DoorRow) -> Camera | None:
    return Camera.model_validate_json(cipher.decrypt(door.camera, device_context(door.id))) if door.camera else None


def unlock_of(cipher: Cipher, door: DoorRow) -> Unlock | None:
    return Unlock.model_validate_json(cipher.decrypt(door.unlock, device_context(door.id))) if door.unlock else None


def camera_status(door: DoorRow, running_leases: Container[str]) -> CameraStatus | None:
    if door.camera is None:
        return None
    if door.camera_status is None:
        return CameraStatus(state="connecting")
    if door.camera_lease not in running_leases:
        return CameraStatus(state="down", detail="No replica is watching it.")
    return CameraStatus(**door.camera_status)


def as_stored(cipher: Cipher, door_id: str, fields: dict[str, Any]) -> dict[str, Any]:
    """The columns for those fields. A new device starts without the old one's state."""
    values = fields | {
        name: cipher.encrypt(fields[name].model_dump_json().encode(), device_context(door_id))
        for name in DEVICES
        if fields.get(name)
    }
    states = {"camera": "camera_status", "unlock": "unlock_error"}
    return values | {state: None for name, state in states.items() if name in fields}


def as_recorded(fields: dict[str, Any]) -> dict[str, Any]:
    """Those fields for an event."""
    return fields | {name: fields[name].shown().model_dump() for name in DEVICES if fields.get(name)}


def described(cipher: Cipher, door: DoorRow) -> Door:
    """A damaged device is shown as empty, so that it can still be replaced."""
    shown: dict[str, Any] = {"camera": ShownCamera(url=""), "unlock": ShownUnlock()}
    for name, read in (("camera", camera_of), ("unlock", unlock_of)):
        try:
            shown[name] = device.shown() if (device := read(cipher, door)) else None
        except Damaged:
            continue
    return Door(**vars(door) | shown)
