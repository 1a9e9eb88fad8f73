"""The result of `kcnrc evaluate`: a summary, and one self-contained HTML page."""

import base64
import io
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kcnrc.errors import KcnrcError
from kcnrc.evaluation import plots
from kcnrc.evaluation.door import Attempts, Outcome
from kcnrc.evaluation.faceset import FaceSet
from kcnrc.evaluation.rates import confidence_interval, fnir_at_fpir
from kcnrc.plumbing.arrays import Bools, Ints
from kcnrc.vision.decode import Picture

_WORST_CASES = 8
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
td, th { padding: .25rem 1rem .25rem 0; text-align: left; border-bottom: 1px solid #dde2e8 }
table { border-collapse: collapse } th { font-weight: 500 }
.row { display: flex; flex-wrap: wrap; gap: 1rem; margin: 1rem 0 } .row > img { width: 350px }
figure { margin: 0; width: 250px; font-size: 13px; overflow-wrap: anywhere }
figure img { max-width: 120px; height: 120px; object-fit: cover }
"""


def summary(outcome: Outcome, rate: float) -> dict[str, str]:
    shuffles = len(outcome.splits)

    def share(happened: Bools) -> str:
        # Shuffles reuse the photos, so only one shuffle's attempts count as evidence.
        low, high = confidence_interval(float(happened.mean()), len(happened) / shuffles)
        return f"{happened.mean():.2%} (95%: {low:.2%} to {high:.2%})"

    figures = {
        "People enrolled": f"{outcome.people:.0f}",
        "Attempts a shuffle, genuine and by strangers": (
            f"{len(outcome.genuine.rows) // shuffles}, {len(outcome.strangers.rows) // shuffles}"
        ),
        f"Threshold for a budget of {rate:g}": f"{outcome.threshold:.3f}" if outcome.threshold else "none justified",
        "Strangers matched (FPIR)": share(outcome.strangers.matched),
        "Genuine attempts missed (FNIR)": share(outcome.genuine.missed),
        "Genuine attempts matched as someone else": share(outcome.genuine.matched & outcome.genuine.missed),
        "Genuine photos refused": share(outcome.genuine.best_person < 0),
    }
    for fpir in (0.01, 0.001):
        misses = (f"{name} {fnir_at_fpir(g.own_score, s.best_score, fpir):.2%}" for name, g, s in _matchers(outcome))
        figures[f"FNIR at FPIR {fpir:.1%}, threshold by hindsight"] = ", ".join(misses)
    return figures


def page(title: str, faces: FaceSet, outcomes: list[Outcome], rate: float) -> str:
    parts = [f"<h1>{escape(title)}</h1><p>This page holds people's photos. Share it as you would the photos.</p>"]
    for outcome in outcomes:
        rows = (f"<tr><th>{escape(name)}<td>{escape(value)}" for name, value in summary(outcome, rate).items())
        charts = "".join(_charts(outcome)) if plots.can_plot() else escape(plots.NO_PLOTS)
        genuine, strangers = outcome.genuine, outcome.strangers
        parts += [
            f"<h2>Enrolled photos a person: {outcome.photos}</h2><table>{''.join(rows)}</table>",
            f'<div class="row">{charts}</div>',
            "<h3>Worst cases: strangers with the highest scores, beside whom they resemble</h3>",
            _cases(faces, outcome, strangers, np.argsort(-strangers.best_score), strangers.best_person),
            "<h3>Worst cases: genuine attempts with the lowest scores, beside an enrolled photo</h3>",
            _cases(faces, outcome, genuine, np.argsort(genuine.own_score), faces.people[genuine.rows]),
        ]
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    return f'<!doctype html><html lang="en">{head}{"".join(parts)}</html>'


def _matchers(outcome: Outcome) -> list[tuple[str, Attempts, Attempts]]:
    return [
        ("kcnrc", outcome.genuine, outcome.strangers),
        ("best-photo cosine", outcome.cosine_genuine, outcome.cosine_strangers),
    ]


def _charts(outcome: Outcome) -> list[str]:
    trade, trade_axes = plots.new_figure("FPIR, %", "FNIR, %")
    rank, rank_axes = plots.new_figure("Rank", "Right person within that rank, %")
    rates = np.geomspace(min(len(outcome.splits) / len(outcome.strangers.rows), 0.01), 0.5, 100)
    for name, genuine, strangers in _matchers(outcome):
        trade_axes.semilogx(100 * rates, 100 * fnir_at_fpir(genuine.own_score, strangers.best_score, rates), label=name)
        rank_axes.plot(range(1, 11), [100 * np.mean(genuine.own_rank <= n) for n in range(1, 11)], label=name)
    scores, score_axes = plots.new_figure("Best score", "Attempts")
    for name, attempts in (("genuine", outcome.genuine), ("strangers", outcome.strangers)):
        judged = attempts.best_score[attempts.best_person >= 0].clip(0, 1)
        score_axes.hist(judged, np.linspace(0, 1, 51), alpha=0.6, label=name)
    if outcome.threshold:
        score_axes.axvline(outcome.threshold, color="black", label="threshold")
    for axes in (trade_axes, rank_axes, score_axes):
        axes.legend()
    titled = {"FNIR against FPIR": trade, "Rank curve": rank, "Score histograms": scores}
    return [_chart(figure, title) for title, figure in titled.items()]


def _chart(figure: Any, title: str) -> str:
    figure.suptitle(title)
    figure.set_size_inches(4.6, 3.5)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=150)
    return _image(file, "png", title)


def _cases(faces: FaceSet, outcome: Outcome, attempts: Attempts, order: Ints, beside: Ints) -> str:
    cases: dict[int, str] = {}
    is_genuine = attempts is outcome.genuine
    ends = np.cumsum([len(split.genuine if is_genuine else split.strangers) for split in outcome.splits])
    for index in order:
        row = int(attempts.rows[index])
        if len(cases) == _WORST_CASES:
            break
        if row not in cases and beside[index] >= 0:
            enrolled = outcome.splits[np.searchsorted(ends, index, side="right")].enrolled
            paths = faces.paths[row], faces.paths[enrolled[faces.people[enrolled] == beside[index]][0]]
            score = "refused" if attempts.best_person[index] < 0 else f"best score {attempts.best_score[index]:.2f}"
            caption = escape(f"{' and '.join(f'{path.parent.name}/{path.name}' for path in paths)}: {score}")
            cases[row] = f"<figure>{' '.join(map(_thumbnail, paths))}<figcaption>{caption}</figcaption></figure>"
    return f'<div class="row">{"".join(cases.values())}</div>'


def _thumbnail(path: Path) -> str:
    try:
        image = Image.fromarray(Picture(path.read_bytes()).pixels()[0])
    except KcnrcError:
        return "(unreadable)"
    image.thumbnail((240, 240))
    file = io.BytesIO()
    image.save(file, "JPEG")
    return _image(file, "jpeg", path.name)


def _image(file: io.BytesIO, kind: str, text: str) -> str:
    return f'<img alt="{escape(text)}" src="data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}">'
