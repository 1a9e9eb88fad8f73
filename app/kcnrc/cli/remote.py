"""`kcnrc identify`, and how commands reach a running service."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from kcnrc.cli.output import print_table
lazy from kcnrc.client import Client

Url = Annotated[str | None, typer.Option(help="The service; by default KCNRC_URL, else http://127.0.0.1:8000.")]
Key = Annotated[str | None, typer.Option(envvar=["KCNRC_KEY", "KCNRC_ADMIN_KEY"], help="Safer in KCNRC_KEY.")]
DoorId = Annotated[str, typer.Argument(metavar="ID", help="Such as `front`.")]
GalleryId = Annotated[str | None, typer.Option(help="By default the key's only gallery, else `default`.")]
EXIT_CODES = {"match": 0, "unknown": 1, "ambiguous": 3, "denied": 4, "no_face": 5, "low_quality": 6, "not_live": 7}


def connect(url: str | None, key: str | None, **options: Any) -> Client:
    return Client(url, key, **options)


def identify(
    frames: Annotated[
        list[Path], typer.Argument(allow_dash=True, help="Up to five of one attempt; - is standard input.")
    ],
    person_id: Annotated[str | None, typer.Option(help="Verify this badge holder instead.")] = None,
    door: Annotated[str | None, typer.Option(help="With an admin key: judge as at this door, as a trial.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole answer.")] = False,
    timeout: Annotated[float, typer.Option(min=0.01, help="Seconds.")] = 10,
    url: Url = None,
    key: Key = None,
    gallery: GalleryId = None,
) -> None:
    """Ask who this is.

    Exits with 0 for match, 1 unknown, 2 an error, 3 ambiguous, 4 denied, 5 no_face, 6 low_quality and 7 not_live.
    """
    images = [sys.stdin.buffer.read() if str(frame) == "-" else frame.read_bytes() for frame in frames]
    with connect(url, key, gallery=gallery, timeout=timeout) as client:
        ask = client.identify if person_id is None else partial(client.verify, person_id)
        answer = ask(*images, door=door)
    if as_json:
        print(answer.model_dump_json())
    else:
        who = (answer.person.id, answer.person.name) if answer.person else (None, None)
        row = (answer.decision, *who, answer.score, answer.threshold, answer.detail)
        print_table(("decision", "person", "name", "score", "threshold", "detail"), [row])
        if answer.candidates:
            print()
            print_table(("candidate", "score"), [(one.person_id, one.score) for one in answer.candidates])
    raise typer.Exit(EXIT_CODES[answer.decision])
