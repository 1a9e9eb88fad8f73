import csv
import json

import pytest

from devtools.server import ADMIN_KEY


@pytest.fixture
def remote(kcnrc, server, classic):
    return lambda *arguments, **options: kcnrc(
        *arguments, "--gallery", classic.gallery, url=server.url, key=ADMIN_KEY, **options
    )


def test_a_folder_is_imported_once(remote, classic, orl_folder):
    assert "--features classic" in remote("enroll", orl_folder, exit_code=2).stderr
    command = ("enroll", orl_folder, "--features", "classic")
    assert "130 photos would be added" in remote(*command, "--dry-run").stdout
    assert classic.get("/v1/people").json()["total"] == 0
    assert "130 photos added" in remote(*command).stdout
    assert "0 photos added, 130 already there" in remote(*command).stdout
    assert classic.model()["faces"] == 130


def test_a_csv_and_its_report(remote, classic, orl_folder, tmp_path):
    (tmp_path / "junk.jpg").write_text("junk")
    (tmp_path / "staff.csv").write_text(
        f"id,name,photo,last day,floor\n00042,Porter,{orl_folder}/s1/1.pgm,2098-12-31,2\n00042,,junk.jpg,,\n"
        f"=twin,,{orl_folder}/s1/1.pgm,,\nabsent,,absent.jpg,,\n"
    )
    command = ("enroll", "staff.csv", "--features", "classic", "--timezone", "Asia/Tokyo", "--workers", "1")
    remote(*command, exit_code=1)
    person = classic.get("/v1/people/00042").json()
    assert (person["name"], person["valid_until"], person["metadata"]) == (
        "Porter",
        "2098-12-31T15:00:00Z",
        {"floor": "2"},
    )
    report = csv.DictReader((tmp_path / "refusals.csv").read_text("utf-8-sig").splitlines())
    assert [(row["person_id"], row["line"], row["reason"]) for row in report] == [
        ("00042", "3", "unreadable_image"),
        ("'=twin", "4", "lookalike"),
        ("absent", "5", "unreadable_file"),
    ]
    classic.patch("/v1/people/00042", json={"active": False})
    remote(*command, exit_code=1)
    assert classic.get("/v1/people/00042").json() == person | {"active": False}


def test_identify_exits_with_0_for_a_match_alone(remote, classic, orl_folder):
    known, stranger = orl_folder / "s1/1.pgm", orl_folder / "s13/1.pgm"
    classic.enroll("a", known)
    assert remote("identify", known).stdout.splitlines()[1].split()[:2] == ["match", "a"]
    assert json.loads(remote("identify", stranger, "--json", exit_code=1).stdout)["decision"] == "unknown"
    remote("identify", known, "--person-id", "b", exit_code=1)
    remote("identify", known, "--person-id", "", exit_code=2)
    assert "absent.jpg" in remote("identify", "absent.jpg", exit_code=2).stderr
    classic.patch("/v1/people/a", json={"active": False})
    remote("identify", known, exit_code=4)
