"""matplotlib is an extra, and is loaded only here."""

from importlib.util import find_spec
from typing import Any

NO_PLOTS = 'Plots need matplotlib: run `pip install ".[plots]"` in the checkout.'


def can_plot() -> bool:
    return find_spec("matplotlib") is not None


def new_figure(x_label: str, y_label: str) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    return figure, axes
