"""Commands that work on the database itself, from the service's host: keys, backup, restore and the secret."""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from kcnrc.cli.output import load_settings, print_table
lazy from kcnrc.auth import keys
lazy from kcnrc.schemas.common import validated
lazy from kcnrc.schemas.keys import NewKey
lazy from kcnrc.service import backups
lazy from kcnrc.service.backups import back_up, rotate_secret
lazy from kcnrc.store import secret
lazy from kcnrc.store.opening import open_database

keys_app = typer.Typer(help="API keys. Needs no key, so it also replaces a lost admin key.", no_args_is_help=True)
secret_app = typer.Typer(help="The secret that encrypts faces at rest.", no_args_is_help=True)


@keys_app.command("create")
def create_key(
    name: Annotated[str, typer.Option(help="Shown in events.")],
    role: Annotated[Literal["door", "enroller", "auditor", "admin"], typer.Option()],
    door: Annotated[str | None, typer.Option(help="For a door key; without it, the key gets a new door.")] = None,
    gallery: Annotated[list[str] | None, typer.Option(help="Limit it to this gallery; may be repeated.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="Admit only this group; may be repeated.")] = None,
    rotation: Annotated[int, typer.Option(help="Degrees clockwise that turn its frames upright.")] = 0,
) -> None:
    """Make a key, and print it this once."""
    fields = {
        "name": name,
        "role": role,
        "door": door,
        "galleries": gallery,
        "allowed_groups": group,
        "rotation": rotation,
    }
    with closing(open_database(load_settings(), create=False)) as database:
        print(keys.create(database, validated(NewKey, fields)).key)


@keys_app.command("list")
def list_keys() -> None:
    """Show every key, without its secret."""
    with closing(open_database(load_settings(), create=False)) as database:
        rows = [
            (
                key.id,
                key.name,
                key.role,
                key.door or "-",
                *("all" if one is None else ", ".join(one) for one in (key.galleries, key.allowed_groups)),
                "revoked" if key.revoked_at else "active",
            )
            for key in keys.every(database)
        ]
    print_table(("id", "name", "role", "door", "galleries", "groups", "state"), rows)


@keys_app.command("revoke")
def revoke_key(key_id: str) -> None:
    """Revoke a key at once."""
    with closing(open_database(load_settings(), create=False)) as database:
        print(f"Revoked {keys.revoke(database, key_id).name!r}.")


def backup(file: Annotated[Path, typer.Argument(dir_okay=False, help="A new file.")]) -> None:
    """Write everything to one file. The service may be running."""
    back_up(load_settings(), file)
    print(
        f"Wrote {file}. It leaves out the secret (secret.key or KCNRC_SECRET_KEY), and cannot be restored without it."
    )


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    yes: Annotated[bool, typer.Option("--yes", help="Replace existing data without asking.")] = False,
    old_secret: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A file with the secret from before a rotation.")
    ] = None,
) -> None:
    """Go back to a backup, keeping what was erased, suspended or revoked since. Stop the service first."""

    def agree() -> bool:
        return yes or (sys.stdin.isatty() and typer.confirm("Restore?"))

    old_secrets = [secret.read(old_secret)] if old_secret else []
    backups.restore(load_settings(), file, partial(print, flush=True), agree, old_secrets)
    print(f"Restored {file}.")


@secret_app.command()
def rotate() -> None:
    """Encrypt everything again under a new secret. Stop the service first."""
    if old := rotate_secret(load_settings()):
        print(f"The new secret is in {old.with_name('secret.key')}. The old one is kept in {old}.")
    else:
        print("Now set KCNRC_SECRET_KEY to the new secret, on every replica. Keep the old one, for --old-secret.")
    print("Earlier backups need the old secret to be restored. Destroying it makes them unreadable.")
