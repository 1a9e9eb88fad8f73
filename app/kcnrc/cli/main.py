"""The `kcnrc` command."""

from typing import Annotated

import typer

from kcnrc import __version__
from kcnrc.cli import doors, evaluate, host, models, remote, research, rosters, schedules, serve
from kcnrc.cli.output import ReportErrors

app = typer.Typer(
    cls=ReportErrors,
    help="Face identification for access control.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_Version = Annotated[bool, typer.Option("--version", help="Show the version.")]


@app.callback(invoke_without_command=True)
def _options(version: _Version = False) -> None:
    if version:
        print(f"kcnrc {__version__}")


app.command()(serve.serve)
app.command("enroll", help=rosters.ENROLL)(rosters.enroll_or_sync)
app.command("sync", help=rosters.SYNC)(rosters.enroll_or_sync)
app.command()(remote.identify)
app.command()(schedules.lockdown)
app.command()(evaluate.evaluate)
app.command()(evaluate.statistics)
app.command()(research.tune)
app.command()(research.reproduce)
app.command()(host.backup)
app.command()(host.restore)
app.add_typer(doors.app, name="doors")
app.add_typer(schedules.app, name="schedules")
app.add_typer(host.keys_app, name="keys")
app.add_typer(host.secret_app, name="secret")
app.add_typer(models.app, name="models")
