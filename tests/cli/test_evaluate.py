import re
import shutil

import numpy as np
import pytest

from kcnrc.calibration.priors import read_priors, read_statistics


def figures(output, name):
    """The first number after each `name`: with one enrolled photo, then with three."""
    return [float(number) for number in re.findall(rf"{re.escape(name)} +([\d.]+)", output)]


def test_evaluate_measures_errors_and_its_report_keeps_names_as_text(kcnrc, orl_folder, tmp_path):
    folder = tmp_path / "photos"
    for person in orl_folder.iterdir():
        shutil.copytree(person, folder / f"<b>{person.name}")
        (folder / f"<b>{person.name}" / "broken.jpg").write_bytes(b"junk")
    output = kcnrc("evaluate", folder, "--shuffles", "2").stdout
    assert figures(output, "People enrolled")[1] == 9  # Of 13; the rest are strangers.
    assert max(figures(output, "Strangers matched (FPIR)")) <= 0.5
    assert max(figures(output, "matched as someone else")) <= 0.5
    one, three = figures(output, "Genuine attempts missed (FNIR)")
    refused = figures(output, "Genuine photos refused")
    assert all(7 < share < 12 for share in refused)  # One file in eleven is junk.
    assert refused[1] < three < 55
    assert three + 15 < one < 85
    # Three photos at FPIR 1%, where joining a person's photos should beat taking the best of them.
    assert refused[1] < figures(output, "hindsight     kcnrc")[2] < figures(output, "best-photo cosine")[2] < 45
    report = (tmp_path / "evaluation.html").read_text()
    assert all(
        text in report for text in ("FNIR against FPIR", "Rank curve", "Score histograms", "Worst cases", "&lt;b&gt;s")
    )
    assert f"<td>{three:.2f}%" in report
    assert "<b>" not in report


@pytest.mark.slow
def test_statistics_from_a_users_own_set_can_be_loaded(kcnrc, orl_folder, tmp_path):
    kcnrc("statistics", orl_folder, "--features", "pixels", "--out", "own.json")
    assert {prior.sets for key, prior in read_priors(tmp_path / "own.json").items() if "pixels" in key} == {
        (orl_folder.name,)
    }
    for sets in read_statistics(tmp_path / "own.json").values():
        measured = sets[orl_folder.name]
        # Strangers' 90th percentile, by faces a person and gallery size: more people explain a probe between them.
        assert (np.diff(measured.anchors) < 0).all()
        np.testing.assert_allclose(np.array(measured.anchors)[:, -1], [0.79, 0.79], atol=0.04)
        assert len(measured.spreads) == len(measured.anchors[0])
        assert min(measured.spreads) > 0.02
        assert 0.89 < measured.mismatch_cosine < 0.93
