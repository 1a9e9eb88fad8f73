"""`kcnrc models`."""

import sys
from typing import Annotated
lazy import logging

import typer

from kcnrc.cli.output import load_settings
lazy from kcnrc.vision.catalogue import LIVENESS, Catalogue

app = typer.Typer(help="The networks' weights.", no_args_is_help=True)


@app.command()
def pull(
    name: Annotated[
        str | None, typer.Argument(help="`sface`, `liveness`, `buffalo_s` or a card; by default the first two.")
    ] = None,
    accept_terms: Annotated[bool, typer.Option("--accept-terms", help="Accept any terms without asking.")] = False,
) -> None:
    """Download weights into the models folder, unless they are there already."""

    def accept(terms: str) -> bool:
        print(terms, flush=True)
        return accept_terms or (sys.stdin.isatty() and typer.confirm("Do you accept these terms?"))

    logging.basicConfig(format="%(message)s")
    logging.getLogger("kcnrc").setLevel(logging.INFO)
    settings = load_settings()
    catalogue = Catalogue(settings.models_dir, settings.spare_models_dir)
    for one in [name] if name else ["sface", LIVENESS]:
        print(*catalogue.pull(one, download=not settings.offline, accept=accept), sep="\n", flush=True)
