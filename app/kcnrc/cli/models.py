"""`kcnrc models`."""

from typing import Annotated

import typer

from kcnrc.cli.output import load_settings

app = typer.Typer(help="The networks' weights.", no_args_is_help=True)


@app.command()
def pull(features: Annotated[str, typer.Argument(help="`sface`, or a model card's name.")] = "sface") -> None:
    """Download weights into the models folder, unless they are there already."""
    import logging

    from kcnrc.vision.catalogue import Catalogue

    logging.basicConfig(format="%(message)s")
    logging.getLogger("kcnrc").setLevel(logging.INFO)
    settings = load_settings()
    catalogue = Catalogue(settings.models_dir, settings.spare_models_dir)
    for path in catalogue.pull(features, download=not settings.offline):
        print(path)
