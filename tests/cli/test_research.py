import csv
import json
import re

import pytest
from PIL import Image

from kcnrc.evaluation.paper_sets import PROTOCOLS, load


def test_tune_prints_settings_with_which_a_gallery_recognises_people(kcnrc, orl, orl_folder, server, new_gallery):
    result = kcnrc("tune", orl_folder, "--features", "pixels")
    settings = json.loads(result.stdout)
    assert 97 < float(re.search(r"right for ([\d.]+)%", result.stderr)[1]) < 100  # 100 means a leak between folds.
    assert (settings["kernel_width"], settings["ridge"], settings["locality"]) != (5, 0.001, 0.1)  # Where it starts.
    api = new_gallery(server, **settings)
    assert server.api.get(f"/v1/galleries/{api.gallery}").json().items() >= settings.items()
    for person, photos in enumerate(orl[:10]):
        api.enroll(f"p{person}", *photos[:5])
    answers = [api.identify(photos[7]) for photos in orl[:10]]
    right = [one for person, one in enumerate(answers) if one["candidates"][0]["person_id"] == f"p{person}"]
    assert len(right) >= 9


@pytest.mark.slow
def test_reproduce_writes_tables_and_plots(kcnrc, orl_folder, tmp_path):
    output = kcnrc("reproduce", "--orl", orl_folder, "--splits", "1", "--out", tmp_path / "out").stdout
    rows = list(csv.DictReader((tmp_path / "out/orl.csv").read_text().splitlines()))
    assert {row["method"] for row in rows} == {"CRC", "CNRC", "KCRC", "KSRC", "CNRC_KLFDA", "KCNRC"}
    rates = {(row["method"], int(row["dimensions"])): float(row["rate"]) for row in rows if row["features"] == "pca"}
    table = {method: float(rate) for method, rate in re.findall(r"pca +│ (\w+) +│ ([\d.]+)", output)}
    # 65 training images span 64 dimensions when centred.
    assert table == {row["method"]: rates[row["method"], 64] for row in rows}
    assert all(88 < rate < 100 for rate in table.values())  # 100 means that it was tested on its training images.
    assert min(rates["KCNRC", 10], rates["CNRC_KLFDA", 10]) > rates["CRC", 10] + 5
    (classic,) = (float(row["rate"]) for row in rows if row["features"] == "classic")
    assert classic > table["KCNRC"]
    assert (tmp_path / "out/orl.png").read_bytes().startswith(b"\x89PNG")


def test_a_wrong_folder_is_one_clear_line(kcnrc, orl_folder):
    result = kcnrc("reproduce", "--ar", orl_folder, exit_code=2, own_process=True)
    assert "M-001-01.bmp" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("name", "files", "kept"),
    [
        ("ar", [f"{person}-{n:02}.bmp" for person in ("M-001", "W-027") for n in range(1, 27)], 27),
        (
            "yaleb",
            [
                f"CroppedYale/yaleB0{person}/yaleB0{person}_P00{light}"
                for person in (1, 2)
                for light in ["_Ambient.pgm", "A+0E+0.pgm.bad", *(f"A+{n:03}E+00.pgm" for n in range(33))]
            ],
            66,
        ),
    ],
)
def test_the_makers_layouts(tmp_path, name, files, kept):
    for file in files:
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (120, 165)).save(tmp_path / file, "BMP" if name == "ar" else "PPM")
    images, people = load(PROTOCOLS[name], tmp_path)
    assert (len(images), set(people)) == (kept, {0, 1})
