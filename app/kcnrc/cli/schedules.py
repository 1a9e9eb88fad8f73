"""`kcnrc schedules` and `kcnrc lockdown`."""

from typing import Annotated, Any

import typer

from kcnrc.cli.output import print_table
from kcnrc.cli.remote import Key, Url, connect
from kcnrc.errors import InvalidInput
lazy from kcnrc.schemas.schedules import WEEKDAYS, Schedule

app = typer.Typer(help="Weekly hours and holidays for doors. Needs an admin key.", no_args_is_help=True)
ScheduleId = Annotated[str, typer.Argument(metavar="ID", help="Such as `evenings`.")]


@app.command("change", help="Change a schedule. --hours replaces all its hours, and --holiday adds to its holidays.")
@app.command("add", help="Add a schedule. Give it to a group with `kcnrc doors change DOOR --schedule GROUP=ID`.")
def add_or_change(
    context: typer.Context,
    schedule_id: ScheduleId,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin.")] = None,
    hours: Annotated[list[str] | None, typer.Option(help="Such as mon-fri=08:00-18:00. May be repeated.")] = None,
    holiday: Annotated[list[str] | None, typer.Option(help="Such as 2027-12-25. May be repeated.")] = None,
    not_holiday: Annotated[list[str] | None, typer.Option(help="A holiday to remove. May be repeated.")] = None,
    name: Annotated[str | None, typer.Option(help="For people to read.")] = None,
    url: Url = None,
    key: Key = None,
) -> None:
    options = {"timezone": timezone, "weekly": _weekly(hours) if hours else None, "name": name}
    fields: dict[str, Any] = {field: value for field, value in options.items() if value is not None}
    with connect(url, key) as client:
        if context.info_name == "add":
            _print_schedules([client.create_schedule(schedule_id, holidays=holiday or [], **fields)])
            return
        if holiday or not_holiday:
            earlier = set(map(str, client.schedule(schedule_id).holidays))
            if unknown := set(not_holiday or []) - earlier:
                raise InvalidInput("bad_option", f"--not-holiday: {min(unknown)} is not one of its holidays.")
            fields["holidays"] = sorted(earlier.union(holiday or []).difference(not_holiday or []))
        if not fields:
            raise InvalidInput("bad_option", "Give an option to change; --help lists them.")
        _print_schedules([client.update_schedule(schedule_id, **fields)])


@app.command("list")
def list_schedules(url: Url = None, key: Key = None) -> None:
    """Show every schedule."""
    with connect(url, key) as client:
        _print_schedules(client.schedules().items)


@app.command()
def remove(schedule_id: ScheduleId, url: Url = None, key: Key = None) -> None:
    """Delete a schedule that no door has."""
    with connect(url, key) as client:
        print(f"Removed the schedule {client.delete_schedule(schedule_id).id}.")


def lockdown(
    lift: Annotated[bool, typer.Option("--lift", help="Give each door its own mode back.")] = False,
    url: Url = None,
    key: Key = None,
) -> None:
    """Lock down all doors: each denies everyone from its next attempt on. Needs an admin key."""
    with connect(url, key) as client:
        held = (client.lift_lockdown() if lift else client.start_lockdown()).doors
        if lift:
            held = [door.id for door in client.doors().items if door.mode == "lockdown"]
            print("The lockdown is lifted." + (f" Still locked down: {', '.join(held)}." if held else ""))
        else:
            print(f"Locked down: {', '.join(held) or 'no door, as there is none'}. `kcnrc lockdown --lift` ends it.")


def _weekly(options: list[str]) -> dict[str, list[str]]:
    weekly: dict[str, list[str]] = {}
    names: list[str] = list(WEEKDAYS)
    for option in options:
        days, _, hours = option.lower().partition("=")
        first, _, last = days.partition("-")
        if not (hours and {first, last or first} <= set(names)):
            raise InvalidInput(
                "bad_option", f"--hours must be like mon-fri=08:00-18:00 or sat=22:00-06:00, not {option!r}."
            )
        from_first = (2 * names)[names.index(first) :]
        for day in from_first[: from_first.index(last or first) + 1]:
            weekly.setdefault(day, []).extend(hours.split(","))
    return weekly


def _print_schedules(schedules: list[Schedule]) -> None:
    rows = [
        (
            one.id,
            one.name or "-",
            one.timezone,
            "; ".join(f"{day} {','.join(hours)}" for day, hours in one.weekly.items()) or "never",
            ", ".join(map(str, one.holidays)) or "-",
        )
        for one in schedules
    ]
    print_table(("id", "name", "time zone", "hours", "holidays"), rows)
