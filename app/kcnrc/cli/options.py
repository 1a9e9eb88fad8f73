"""Arguments that several commands share."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from kcnrc.cli.output import load_settings
from kcnrc.errors import InvalidInput, Unavailable
lazy from kcnrc.vision.catalogue import VECTORS, Catalogue
lazy from kcnrc.vision.pipeline import Pipeline

PhotoFolder = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Laid out as <person>/<photo>.")]
Features = Annotated[
    str | None, typer.Option(help="sface, classic, pixels or a model card. By default sface, if its weights are there.")
]
Method = Annotated[Literal["kcnrc", "cnrc_klfda"], typer.Option()]
Cropped = Annotated[bool, typer.Option("--cropped", help="Every photo is already cut to one face.")]


def load_pipeline(features: str | None) -> tuple[str, Pipeline]:
    settings = load_settings()
    catalogue = Catalogue(settings.models_dir, settings.spare_models_dir)
    names = [name for name in catalogue.names() if name != VECTORS]
    if features not in (None, *names):
        raise InvalidInput("bad_option", f"--features must be one of {', '.join(names)}.")
    try:
        return features or "sface", catalogue.pipeline(features or "sface")
    except Unavailable as error:
        if features or error.code != "weights_missing":
            raise
        print(f"Using `classic` features, as {error.detail}", file=sys.stderr)
        return "classic", catalogue.pipeline("classic")
