import csv
import json

import pytest

from devtools.server import ADMIN_KEY


@pytest.fixture
def remote(kcnrc, server, classic):
    return lambda *arguments, **options: kcnrc(
        *arguments, "--gallery", classic.gallery, url=server.url, key=ADMIN_KEY, **options
    )


@pytest.mark.slow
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
    remote("identify", known, exit_code=4, own_process=True)


def test_leavers_lose_access_whatever_becomes_of_their_rows(kcnrc, server, classic, new_key, orl_folder, tmp_path):
    names = ("blank", "absent", "junk", "spoilt", "unread", "stays")
    photos = {name: orl_folder / f"s{number}/1.pgm" for number, name in enumerate(names, 1)}
    for name, photo in photos.items():
        classic.enroll(name, photo, metadata='{"floor": "1", "desk": "9"}', allow_lookalike=True)
    (tmp_path / "junk.jpg").write_text("junk")
    (tmp_path / "staff.csv").write_text(
        "id,photo,Status,Leaving Date,start date,floor,desk\nblank,,Terminated\nabsent,absent.jpg,,2020-01-31\n"
        f"junk,junk.jpg,Left\nspoilt,,,2020-01-31,soon\nunread,,T\nstays,{photos['stays']},Active,,,2,\n"
    )
    settings = {"url": server.url, "key": new_key(classic, "enroller").issued["key"]}
    command = ("enroll", "staff.csv", "--gallery", classic.gallery, "--timezone", "UTC")
    before = classic.get("/v1/people").json()
    rehearsed = kcnrc(*command, "--features", "classic", "--dry-run", exit_code=1, **settings)
    assert "would be ended or narrowed for 4" in rehearsed.stdout
    assert classic.get("/v1/people").json() == before
    result = kcnrc(*command, "--features", "classic", exit_code=1, **settings)
    assert "'unread' (line 6) may still have access" in result.stderr
    assert [classic.who(photo) for photo in photos.values()] == ["denied"] * 4 + ["unread", "stays"]
    assert classic.get("/v1/people/stays").json()["metadata"] == {"floor": "2", "desk": "9"}

    (tmp_path / "staff.csv").write_text("id,active\nunread,no\nstays,yes\n")
    kcnrc(*command, **settings)
    (tmp_path / "staff.csv").write_text("id,active\nunread,yes\nnobody,no\n")
    printed = kcnrc(*command, exit_code=1, **settings).stdout
    assert (printed.count("no_photo"), printed.count("role_required")) == (1, 1)
    assert [classic.who(photos[name]) for name in ("unread", "stays")] == ["denied", "stays"]
