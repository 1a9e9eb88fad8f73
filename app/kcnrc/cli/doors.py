"""`kcnrc doors`: adds, shows, changes and removes the doors of a running service."""

from typing import Annotated, Any, Literal

import typer

from kcnrc.cli import cameras, locks
from kcnrc.cli.output import print_table
from kcnrc.cli.remote import DoorId, Key, Url, connect
from kcnrc.errors import InvalidInput
lazy from kcnrc.schemas.doors import Door

app = typer.Typer(help="The doors of a running service. Needs an admin key.", no_args_is_help=True)
_COLUMNS = ("id", "name", "gallery", "groups", "schedules", "rotation", "liveness", "mode", "last heard")


@app.command("change", help="Change a door, from its next attempt on. What you leave out stays.")
@app.command("add", help="Add a door. Give it a --camera, or a key with `kcnrc keys create --door ID`.")
def add_or_change(
    context: typer.Context,
    door_id: DoorId,
    name: Annotated[str | None, typer.Option(help="Such as `Front door`.")] = None,
    gallery: Annotated[str | None, typer.Option(help="At first the key's only gallery, else `default`.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="Admit only this group; may be repeated.")] = None,
    all_groups: Annotated[bool, typer.Option("--all-groups", help="Admit everyone, as a new door does.")] = False,
    schedule: Annotated[list[str] | None, typer.Option(help="GROUP=SCHEDULE or GROUP=none, for a --group.")] = None,
    rotation: Annotated[int | None, typer.Option(help="Degrees clockwise that turn its frames upright.")] = None,
    liveness: Annotated[Literal["enforce", "report", "off"] | None, typer.Option(help="`off` suits infrared.")] = None,
    mode: Annotated[
        Literal["normal", "observe", "lockdown"] | None,
        typer.Option(help="`observe` drives no lock; `lockdown` denies everyone."),
    ] = None,
    camera: Annotated[str | None, typer.Option(help="An rtsp:// or http(s):// address, or `none`.")] = None,
    zone: Annotated[str | None, typer.Option(help="x,y,width,height as shares of the frame, or `none`.")] = None,
    min_face: Annotated[str | None, typer.Option(help="A share of the frame's height, or `none`.")] = None,
    unlock: Annotated[str | None, typer.Option(help="Such as `shelly:http://10.0.0.8`, or `none`.")] = None,
    snapshot_days: Annotated[
        int | None, typer.Option(help="Keep refused attempts' faces this long; 0 keeps none.")
    ] = None,
    url: Url = None,
    key: Key = None,
) -> None:
    options = {
        "name": name,
        "gallery": gallery,
        "allowed_groups": group,
        "rotation": rotation,
        "mode": mode,
        "liveness": liveness,
        "snapshot_days": snapshot_days,
    }
    fields: dict[str, Any] = {field: value for field, value in options.items() if value is not None}
    for field, text, parse in (
        ("camera", camera, lambda text: {"url": text}),
        ("zone", zone, lambda text: text.split(",")),
        ("min_face", min_face, str),
        ("unlock", unlock, locks.parse_unlock),
    ):
        if text is not None:
            fields[field] = None if text == "none" else parse(text)
    if all_groups:
        if group:
            raise InvalidInput("bad_option", "Give either --group or --all-groups.")
        fields["allowed_groups"] = None
    adding = context.info_name == "add"
    if not (adding or fields or schedule):
        raise InvalidInput("bad_option", "Give an option to change; --help lists them.")
    with connect(url, key) as client:
        if schedule:
            fields["schedules"] = _with_schedules({} if adding else client.door(door_id).schedules, schedule)
        _print_doors([client.create_door(door_id, **fields) if adding else client.update_door(door_id, **fields)])


@app.command("list")
def list_doors(url: Url = None, key: Key = None) -> None:
    """Show every door, and when each was last heard from."""
    with connect(url, key) as client:
        _print_doors(client.doors().items)


@app.command()
def show(door_id: DoorId, url: Url = None, key: Key = None) -> None:
    """Print all of a door's fields, as JSON."""
    with connect(url, key) as client:
        print(client.door(door_id).model_dump_json(indent=2))


@app.command()
def remove(door_id: DoorId, url: Url = None, key: Key = None) -> None:
    """Delete a door, and revoke its keys. Its events stay."""
    with connect(url, key) as client:
        print(f"Removed the door {client.delete_door(door_id).id}, and revoked its keys.")


app.command()(cameras.preview)
app.command("test-unlock")(locks.unlock)
app.command("try")(cameras.try_recording)


def _with_schedules(earlier: dict[str, str], options: list[str]) -> dict[str, str]:
    """Other groups keep theirs, as losing one would admit them at all hours."""
    pairs = [option.rpartition("=") for option in options]
    if not all(group for group, _, _ in pairs):
        raise InvalidInput("bad_option", "--schedule must be GROUP=SCHEDULE, or GROUP=none.")
    return {group: one for group, one in (earlier | {group: one for group, _, one in pairs}).items() if one != "none"}


def _print_doors(doors: list[Door]) -> None:
    rows = [
        (
            door.id,
            door.name or "-",
            door.gallery,
            "all" if door.allowed_groups is None else ", ".join(door.allowed_groups),
            ", ".join(map("=".join, door.schedules.items())) or "-",
            door.rotation,
            door.liveness,
            door.mode,
            f"{door.last_heard_at:%Y-%m-%d %H:%M:%S} UTC" if door.last_heard_at else "never",
        )
        for door in doors
    ]
    print_table(_COLUMNS, rows)
