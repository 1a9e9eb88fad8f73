"""The `--unlock` option, and the command that tests a door's lock."""

import json
from typing import Any

from kcnrc.cli.remote import DoorId, Key, Url, connect
from kcnrc.errors import InvalidInput, Unavailable


def parse_unlock(text: str) -> dict[str, Any]:
    """Reads a URL, `PRESET:URL`, `mqtt`, `mqtt:TOPIC` or JSON. No error repeats the text, which may hold a password."""
    kind, _, rest = (text := text.strip()).partition(":")
    if text.startswith("{"):
        try:
            return dict(json.loads(text))
        except json.JSONDecodeError as error:
            raise InvalidInput("bad_option", f"--unlock is not valid JSON: {error}.") from None
    kind = kind.lower()
    if kind in ("http", "https") and rest.startswith("//"):
        return {"type": "http", "url": text}
    if kind in ("mqtt", "mqtts") and rest.startswith("//"):
        raise InvalidInput("bad_option", "--unlock takes mqtt or mqtt:TOPIC; the broker goes in KCNRC_MQTT_URL.")
    if kind == "mqtt":
        return {"type": "mqtt", "topic": rest} if rest else {"type": "mqtt"}
    if rest.lower().startswith(("http://", "https://")):
        return {"type": kind, "url": rest}
    raise InvalidInput(
        "bad_option", "--unlock takes a URL, a preset such as shelly:http://10.0.0.8, mqtt, mqtt:TOPIC or JSON."
    )


def unlock(door_id: DoorId, url: Url = None, key: Key = None) -> None:
    """Open a door now, to test its lock."""
    with connect(url, key) as client:
        result = client.unlock_door(door_id)
    if not result.unlocked:
        raise Unavailable("unlock_failed", f"{door_id} was not unlocked. {result.error}")
    print(f"Unlocked {door_id} in {result.milliseconds} ms.")
