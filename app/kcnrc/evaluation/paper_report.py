"""The tables, CSV files and plots of `kcnrc reproduce`."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from rich.table import Table

from kcnrc.evaluation.paper import Trial
from kcnrc.evaluation.plots import new_figure

_SETTINGS = ("kernel_width", "ridge", "locality", "residual", "preparation")


def summarise(trials: list[Trial]) -> list[dict[str, Any]]:
    """Mean and deviation over the splits, with the value of each setting that they chose most often."""
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.features, trial.method, trial.dimensions].append(trial)
    return [
        {
            "features": features,
            "method": method,
            "dimensions": dimensions,
            "splits": len(group),
            "rate": round(float(np.mean([one.rate for one in group])), 2),
            "deviation": round(float(np.std([one.rate for one in group])), 2),
        }
        | {name: Counter(_settings(one)[name] for one in group).most_common(1)[0][0] for name in _SETTINGS}
        for (features, method, dimensions), group in groups.items()
    ]


def table(title: str, summary: list[dict[str, Any]], dimensions: int) -> Table:
    shown = Table("features", "method", "rate %", "t", "λ", "σ", "residual", "preparation", title=title)
    for row in summary:
        if row["dimensions"] == dimensions or row["features"] != "pca":
            rate = f"{row['rate']:.2f} ± {row['deviation']:.2f}"
            shown.add_row(row["features"], row["method"], rate, *(str(row[name]) for name in _SETTINGS))
    return shown


def write_csv_files(stem: Path, trials: list[Trial], summary: list[dict[str, Any]]) -> None:
    each = ({name: value for name, value in vars(one).items() if name != "tuned"} | _settings(one) for one in trials)
    _write_csv(stem.with_name(f"{stem.name}-splits.csv"), each)
    _write_csv(stem.with_suffix(".csv"), summary)


def plot(path: Path, title: str, summary: list[dict[str, Any]]) -> None:
    figure, axes = new_figure("PCA dimensions", "Recognition rate, %")
    axes.set_title(f"{title}: mean and deviation of {summary[0]['splits']} splits")
    for method in dict.fromkeys(row["method"] for row in summary if row["features"] == "pca"):
        rows = [row for row in summary if (row["features"], row["method"]) == ("pca", method)]
        sizes, rates, spread = ([row[name] for row in rows] for name in ("dimensions", "rate", "deviation"))
        axes.errorbar(sizes, rates, spread, label=method, marker="o", markersize=4, capsize=3)
    axes.legend()
    figure.savefig(path)


def _settings(trial: Trial) -> dict[str, Any]:
    return dict.fromkeys(_SETTINGS, "") | trial.tuned.parameters | {"preparation": trial.tuned.view}


def _write_csv(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    first, *rest = rows
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(first))
        writer.writeheader()
        writer.writerows([first, *rest])
