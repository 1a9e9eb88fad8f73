"""The request that unlocks each kind of HTTP controller, and the reply that confirms it."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from kcnrc.doors.locks.sending import body_of
from kcnrc.schemas.locks import Unlock
from kcnrc.schemas.placeholders import JSON, Values, filled, percent_encoded, with_braces

_SHELLY_SECONDS = 3
_UNIFI_PORT = 12445
_HIKVISION_BODY = (
    b'<?xml version="1.0" encoding="UTF-8"?>'
    b'<RemoteControlDoor version="2.0" xmlns="http://www.isapi.org/ver20/XMLSchema"><cmd>open</cmd></RemoteControlDoor>'
)


@dataclass(frozen=True, repr=False)
class Command:
    method: str
    target: str  # The path and query.
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    confirms: Callable[[bytes], bool] | None = None  # Judges a 2xx reply's body, as some failures come with 200.
    default_port: int | None = None


def command_for(lock: Unlock, values: Values) -> Command:
    def output(default: int | None = None) -> str:
        return percent_encoded(str(default if lock.output is None else lock.output))

    match lock.type:
        case "shelly":
            target = f"/rpc/Switch.Set?id={output(0)}&on=true&toggle_after={lock.seconds or _SHELLY_SECONDS:g}"
            return Command("GET", target, confirms=_json_with(lambda reply: "was_on" in reply))
        case "2n":
            target = f"/api/switch/ctrl?switch={output(1)}&action=trigger"
            return Command("GET", target, confirms=_json_with(lambda reply: reply.get("success") is True))
        case "axis":
            body = json.dumps({"tdc:AccessDoor": {"Token": str(lock.output)}}).encode()
            is_empty = _json_with(lambda reply: not reply)
            return Command("POST", "/vapix/doorcontrol", {"content-type": JSON}, body, is_empty)
        case "unifi":
            target = f"/api/v1/developer/doors/{output()}/unlock"
            succeeded = _json_with(lambda reply: reply.get("code") == "SUCCESS")
            return Command("PUT", target, {"content-type": JSON}, confirms=succeeded, default_port=_UNIFI_PORT)
        case "hikvision":
            target = f"/ISAPI/AccessControl/RemoteControl/door/{output(1)}"
            return Command("PUT", target, {"content-type": "application/xml"}, _HIKVISION_BODY, _is_isapi_ok)
    return _own_command(lock, values)


def _own_command(lock: Unlock, values: Values) -> Command:
    parts = urlsplit(lock.url or "")
    target = filled(with_braces(parts.path) + (parts.query and f"?{parts.query}"), values, percent_encoded)
    headers = {name: filled(value, values, percent_encoded).strip() for name, value in (lock.headers or {}).items()}
    if lock.method == "GET":
        return Command("GET", target, headers)
    return Command(lock.method or "POST", target, {"content-type": lock.content_type} | headers, body_of(lock, values))


def _json_with(holds: Callable[[dict[str, Any]], bool]) -> Callable[[bytes], bool]:
    def confirms(body: bytes) -> bool:
        try:
            reply = json.loads(body)
        except ValueError:
            return False
        return isinstance(reply, dict) and holds(reply)

    return confirms


def _is_isapi_ok(body: bytes) -> bool:
    return re.search(rb"<statusCode>\s*1\s*</statusCode>", body) is not None
