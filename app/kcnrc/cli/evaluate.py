"""`kcnrc evaluate` and `kcnrc statistics`."""

from pathlib import Path
from typing import Annotated
lazy from dataclasses import replace

import typer
lazy import numpy as np

from kcnrc.cli.options import Cropped, Features, Method, load_pipeline
from kcnrc.cli.output import load_settings
from kcnrc.errors import InvalidInput
lazy from kcnrc.calibration.gallery_state import default_recipe
lazy from kcnrc.calibration.priors import SetStatistics, read_priors, statistics_key
lazy from kcnrc.evaluation import door, door_report
lazy from kcnrc.evaluation.faceset import FaceSet
lazy from kcnrc.evaluation.liveness import frames_in, report, scores
lazy from kcnrc.evaluation.statistics import measure_set, write_statistics
lazy from kcnrc.vision.catalogue import Catalogue


def evaluate(
    folder: Annotated[Path | None, typer.Argument(exists=True, file_okay=False, help="As <person>/<photo>.")] = None,
    features: Features = None,
    method: Method = "kcnrc",
    cropped: Cropped = False,
    photos: Annotated[list[int] | None, typer.Option(min=1, help="Enrolled a person; 1 and 3 by default.")] = None,
    false_accept_rate: Annotated[float, typer.Option(min=1e-9, max=0.1)] = 0.001,
    shuffles: Annotated[int, typer.Option(min=1)] = 5,
    out: Annotated[Path, typer.Option(dir_okay=False, help="The HTML report.")] = Path("evaluation.html"),
    live: Annotated[Path | None, typer.Option(exists=True, file_okay=False, help="Frames of live people.")] = None,
    attack: Annotated[
        list[Path] | None, typer.Option(exists=True, file_okay=False, help="Frames of one kind of attack; repeatable.")
    ] = None,
    liveness_threshold: Annotated[float, typer.Option(help="A door's own, from `kcnrc doors show`.")] = 0,
) -> None:
    """Measure false accepts and misses on your own photos, or the liveness check's APCER and BPCER."""
    if bool(live) != bool(attack) or not (folder or live):
        raise InvalidInput("bad_option", "Give a folder of photos, or both --live and --attack.")
    if live and attack:
        _evaluate_liveness(features, live, attack, liveness_threshold)
    if folder is None:
        return
    features, pipeline = load_pipeline(features)
    recipe = replace(default_recipe(features), method=method)
    prior = read_priors(load_settings().statistics_file).get(statistics_key(pipeline.version, recipe))
    out.parent.mkdir(parents=True, exist_ok=True)
    faces = FaceSet.read(folder, pipeline, cropped=cropped or features == "pixels")
    outcomes = []
    for count in photos or ([1, 3] if np.bincount(faces.people).max() > 3 else [1]):
        outcomes.append(door.run(faces, count, shuffles, recipe, prior, false_accept_rate))
        print(f"Enrolled photos a person: {count}")
        for name, value in door_report.summary(outcomes[-1], false_accept_rate).items():
            print(f"  {name:46}{value}")
    title = f"{folder.resolve().name}: {len(faces.paths)} photos, {features}, {method}"
    out.write_text(door_report.page(title, faces, outcomes, false_accept_rate), encoding="utf-8", errors="replace")
    print(f"The report is in {out}.")


def _evaluate_liveness(features: str | None, live: Path, attacks: list[Path], threshold: float) -> None:
    settings, (_, pipeline) = load_settings(), load_pipeline(features)
    networks = Catalogue(settings.models_dir, settings.spare_models_dir).liveness()
    found = {str(folder): scores(frames_in(folder), pipeline, networks) for folder in (live, *attacks)}
    print(*report(found[str(live)], {str(one): found[str(one)] for one in attacks}, threshold), sep="\n")


def statistics(
    folders: Annotated[list[Path], typer.Argument(exists=True, file_okay=False, help="Face sets, the more the safer.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="For KCNRC_STATISTICS_FILE.")],
    features: Annotated[list[str] | None, typer.Option(help="sface and classic by default.")] = None,
    cropped: Annotated[list[Path] | None, typer.Option(help="A further set, of photos cut to one face.")] = None,
) -> None:
    """Measure strangers' scores for thresholds to start from, as for a new model card."""
    found: dict[str, dict[str, SetStatistics]] = {}
    for name, pipeline in [load_pipeline(one) for one in features or ("sface", "classic")]:
        for folder in folders + (cropped or []):
            faces = FaceSet.read(folder, pipeline, cropped=folder not in folders)
            for recipe in (default_recipe(name), replace(default_recipe(name), method="cnrc_klfda")):
                sets = found.setdefault(statistics_key(pipeline.version, recipe), {})
                sets[folder.resolve().name] = measure_set(faces, recipe)
    write_statistics(found, out)
