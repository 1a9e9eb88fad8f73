"""`kcnrc doors preview` and `kcnrc doors try`."""

import base64
from pathlib import Path
from typing import Annotated

import typer

from kcnrc import limits
from kcnrc.cli.output import print_table
from kcnrc.cli.remote import DoorId, Key, Url, connect
from kcnrc.errors import InvalidInput, TooLarge

_REPLAY_TIMEOUT_S = 600


def preview(
    door_id: DoorId,
    out: Annotated[Path, typer.Option(dir_okay=False)] = Path("preview.jpg"),
    url: Url = None,
    key: Key = None,
) -> None:
    """Save what the door's camera sees, with its zone and the faces, and say what to change."""
    with connect(url, key, retries=0) as client:
        found = client.preview_door(door_id)
    out.write_bytes(base64.b64decode(found.jpeg_base64))
    print(*found.advice or ["The face is fit to judge."], f"The frame is in {out}.", sep="\n")


def try_recording(
    video: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Such as an MP4, MKV or AVI file.")],
    door: Annotated[str | None, typer.Option(help="By default the only door.")] = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Show what a door would do with a recording. Nothing is recorded or unlocked."""
    if video.stat().st_size > limits.BODY_BYTES:
        raise TooLarge("body_too_large", f"{video} is over {limits.BODY_BYTES // 2**20} MiB; cut it.")
    with connect(url, key, timeout=_REPLAY_TIMEOUT_S) as client:
        if len(doors := [door] if door else [one.id for one in client.doors().items]) != 1:
            cure = f"choose one of {', '.join(doors)}" if doors else "add one first, with `kcnrc doors add ID`"
            raise InvalidInput("bad_option", f"--door: {cure}.")
        replay = client.try_door(doors[0], video)
    rows = [
        (f"{one.seconds:.1f}", one.decision, one.person_id, one.reason, one.score and f"{one.score:.2f}")
        for one in replay.visits
    ]
    print_table(("seconds", "decision", "person", "reason", "score"), rows)
    admitted = sum(one.decision == "match" for one in replay.visits)
    print(f"{admitted} of {len(rows)} visits in {replay.seconds:.0f} s would be admitted.")
