"""`kcnrc models`."""

from typing import Annotated
lazy import logging

import typer

from kcnrc.cli.output import load_settings
lazy from kcnrc.vision.catalogue import LIVENESS, Catalogue

app = typer.Typer(help="The networks' weights.", no_args_is_help=True)


@app.command()
def pull(
    name: Annotated[
        str | None, typer.Argument(help="`sface`, `liveness` or a model card; by default the first two.")
    ] = None,
) -> None:
    """Download weights into the models folder, unless they are there already."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kcnrc").setLevel(logging.INFO)
    settings = load_settings()
    catalogue = Catalogue(settings.models_dir, settings.spare_models_dir)
    for one in [name] if name else ["sface", LIVENESS]:
        print(*catalogue.pull(one, download=not settings.offline), sep="\n", flush=True)
