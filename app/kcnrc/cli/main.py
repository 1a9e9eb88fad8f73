"""The `kcnrc` command."""

import typer

from kcnrc.cli import evaluate, models, research, serve
from kcnrc.cli.output import ReportErrors

app = typer.Typer(
    cls=ReportErrors,
    help="Face identification for access control.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serve.serve)
app.command()(evaluate.evaluate)
app.command()(evaluate.statistics)
app.command()(research.tune)
app.command()(research.reproduce)
app.add_typer(models.app, name="models")
