import csv
import json

import pytest
from PIL import Image

from kcnrc.evaluation.paper_sets import PROTOCOLS, load


def test_tune_prints_settings_that_a_gallery_accepts(kcnrc, orl_folder, server, new_gallery):
    settings = json.loads(kcnrc("tune", orl_folder, "--features", "pixels").stdout)
    gallery = new_gallery(server, **settings).gallery
    assert server.api.get(f"/v1/galleries/{gallery}").json().items() >= settings.items()
    assert settings.keys() >= {"kernel_width", "ridge", "locality"}


def test_reproduce_writes_tables_and_plots(kcnrc, orl_folder, tmp_path):
    output = kcnrc("reproduce", "--orl", orl_folder, "--splits", "1", "--out", tmp_path / "out").stdout
    rows = list(csv.DictReader((tmp_path / "out/orl.csv").read_text().splitlines()))
    assert {row["method"] for row in rows} == {"CRC", "CNRC", "KCRC", "KSRC", "CNRC_KLFDA", "KCNRC"}
    assert min(float(row["rate"]) for row in rows if row["method"] == "KCNRC") > 85
    assert "CNRC_KLFDA" in output
    assert (tmp_path / "out/orl.png").read_bytes().startswith(b"\x89PNG")


def test_a_wrong_folder_is_one_clear_line(kcnrc, orl_folder):
    result = kcnrc("reproduce", "--ar", orl_folder, exit_code=2)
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
