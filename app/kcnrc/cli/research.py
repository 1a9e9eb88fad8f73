"""`kcnrc tune` and `kcnrc reproduce`."""

import json
import sys
from pathlib import Path
from typing import Annotated
lazy from dataclasses import replace

import typer
lazy from joblib import Parallel, delayed
lazy from rich.console import Console

from kcnrc.cli.options import Cropped, Features, Method, PhotoFolder, load_pipeline
from kcnrc.errors import InvalidInput
from kcnrc.plumbing.progress import with_progress
lazy from kcnrc.calibration.gallery_state import default_recipe
lazy from kcnrc.evaluation import paper_report, plots
lazy from kcnrc.evaluation.faceset import FaceSet
lazy from kcnrc.evaluation.gallery_tuning import tune_recipe
lazy from kcnrc.evaluation.paper import METHODS, Experiment
lazy from kcnrc.evaluation.paper_sets import PROTOCOLS, load
lazy from kcnrc.plumbing.cpu import usable_cores

SetFolder = Annotated[Path | None, typer.Option(exists=True, file_okay=False, help="That set's folder.")]


def tune(folder: PhotoFolder, features: Features = None, method: Method = "kcnrc", cropped: Cropped = False) -> None:
    """Search t, λ and σ by cross-validation, and print them as a gallery's settings."""
    features, pipeline = load_pipeline(features)
    cropped = cropped or features == "pixels"
    faces = FaceSet.read(folder, pipeline, cropped=cropped)
    tuned = tune_recipe(faces, replace(default_recipe(features), method=method))
    print(json.dumps({"features": features, "method": method, "cropped": cropped, **tuned.parameters}))
    print(
        f"The first candidate was right for {tuned.accuracy:.1%} of held-out faces. Shipped statistics do not "
        "cover these settings: a gallery with them needs 20 people before it matches anyone.",
        file=sys.stderr,
    )


def reproduce(
    folder: Annotated[
        Path | None, typer.Argument(exists=True, file_okay=False, help="Holds any of orl/, ar/ and yaleb/.")
    ] = None,
    orl: SetFolder = None,
    ar: SetFolder = None,
    yaleb: SetFolder = None,
    out: Annotated[Path, typer.Option(help="For the CSV files and plots.")] = Path("results"),
    splits: Annotated[int, typer.Option(min=1)] = 20,
    method: Annotated[list[str] | None, typer.Option(help="Only this one; may be repeated.")] = None,
) -> None:
    """Repeat the paper's tables 1-3 and figures 6-8."""
    found = {name: folder / name for name in PROTOCOLS if folder and (folder / name).is_dir()}
    found |= {name: path for name, path in {"orl": orl, "ar": ar, "yaleb": yaleb}.items() if path}
    if not found:
        raise InvalidInput("bad_folder", "Name a folder that holds orl/, ar/ or yaleb/, or use --orl, --ar or --yaleb.")
    methods = [name.upper() for name in method or METHODS]
    if not METHODS.keys() >= set(methods):
        raise InvalidInput("bad_option", f"--method must be one of {', '.join(METHODS)}.")
    if not plots.can_plot():
        print(plots.NO_PLOTS, file=sys.stderr)
    experiments = {name: Experiment.of(PROTOCOLS[name], *load(PROTOCOLS[name], found[name]), methods) for name in found}
    out.mkdir(parents=True, exist_ok=True)
    for name, experiment in experiments.items():
        title = experiment.protocol.title
        runs = Parallel(usable_cores(), return_as="generator")(map(delayed(experiment.run_split), range(splits)))
        trials = [trial for run in with_progress(runs, splits, title) for trial in run]
        summary = paper_report.summarise(trials)
        paper_report.write_csv_files(out / name, trials, summary)
        if plots.can_plot():
            paper_report.plot(out / f"{name}.png", title, summary)
        size = trials[0].dimensions
        Console(width=110).print(paper_report.table(f"{title}, {size} dimensions, {splits} splits", summary, size))
    print(f"CSV files and plots are in {out}.")
