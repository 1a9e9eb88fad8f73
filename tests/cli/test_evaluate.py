import shutil

from kcnrc.calibration.priors import read_priors


def test_evaluate_writes_a_report_in_which_names_stay_text(kcnrc, orl_folder, tmp_path):
    folder = tmp_path / "photos"
    for person in orl_folder.iterdir():
        shutil.copytree(person, folder / f"<b>{person.name}")
        (folder / f"<b>{person.name}" / "broken.jpg").write_bytes(b"junk")
    output = kcnrc("evaluate", folder, "--shuffles", "2").stdout
    assert output.count("best-photo cosine") == 4
    report = (tmp_path / "evaluation.html").read_text()
    assert all(
        text in report for text in ("FNIR against FPIR", "Rank curve", "Score histograms", "Worst cases", "&lt;b&gt;s")
    )
    assert "<b>" not in report


def test_statistics_from_a_users_own_set_can_be_loaded(kcnrc, orl_folder, tmp_path):
    kcnrc("statistics", orl_folder, "--features", "pixels", "--out", "own.json")
    assert {prior.sets for key, prior in read_priors(tmp_path / "own.json").items() if "pixels" in key} == {
        (orl_folder.name,)
    }
