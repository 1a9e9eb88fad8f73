"""`kcnrc sync`, night after night, against a real service."""

import csv
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from devtools.server import checked, wait_until
from kcnrc import Client, KcnrcError
from tests.helpers import assert_problem
from tests.importing.conftest import staff


def test_the_second_night(site):
    site.api.enroll("visitor", site.folder / "s9/1.pgm", groups="visitors")
    site.write("a,Ann,s1/1.pgm,staff;lab,2090-01-31,active,2", "b,Bo,s2/1.pgm,staff,,active,", "c,Cy,s3/1.pgm,,,,")
    assert "3 joined" in site.run().stdout
    site.api.enroll("b", site.folder / "s2/5.pgm")
    from_roster, from_reception = (face["id"] for face in site["b"]["faces"])

    site.write("a,Ann Lee,s1/1.pgm,staff;sales,,active,", "b,Bo,s2/2.pgm,staff,,active,", "d,Di,s4/1.pgm,staff,,,3")
    before = site.everything()
    rehearsed = site.run("--dry-run").stdout
    assert site.everything() == before
    printed = site.run().stdout
    assert rehearsed == printed + "This was a dry run, so nothing was stored.\n"
    lines = {" ".join(line.split()) for line in printed.splitlines()}
    assert {
        'a changed groups ["staff", "lab"] ["staff", "sales"]',
        'a changed metadata.floor "2" null',
        'a changed name "Ann" "Ann Lee"',
        'a changed valid_until "2090-02-01T00:00:00Z" null',
        "b changed photo 1 erased 1 added",
        "c left active true false",
        'd joined name null "Di"',
    } <= lines
    assert [site["a"][name] for name in ("groups", "metadata", "valid_until")] == [["staff", "sales"], {}, None]
    faces = [face["id"] for face in site["b"]["faces"]]
    assert (len(faces), from_reception in faces, from_roster in faces) == (2, True, False)
    assert [site.who(f"s{number}/1.pgm") for number in (1, 2, 3, 4, 9)] == ["a", "b", "denied", "d", "visitor"]

    after = site.everything()
    assert "0 joined, 0 changed, 0 left" in site.run().stdout
    assert site.everything() == after
    site.sync("c,Cy,s3/1.pgm,,,,", "d,Di,s4/1.pgm,staff,,,3")
    assert site.who("s3/1.pgm") == "c"


def test_an_unchanged_roster_sends_no_photo_not_even_a_refused_one(site):
    class WithoutPhotos(Client):
        def enroll(self, *_, **__):
            raise AssertionError

    (site.folder / "junk.jpg").write_text("junk")
    site.sync(*staff(2))
    rows = [*staff(2), "e1,,junk.jpg,,,,", "twin,,s2/1.pgm,,,,", "junk,,junk.jpg,,,,"]
    refused = {"e1": "unreadable_image", "twin": "lookalike", "junk": "unreadable_image"}
    assert site.sync(*rows) == refused
    assert site.sync(*rows, client=WithoutPhotos) == refused
    checked(site.api.delete("/v1/people/e2"))
    assert site.sync(*rows) == {"e1": "unreadable_image", "e2": "erased", "junk": "unreadable_image"}


def test_a_file_that_was_cut_off_changes_nothing(site):
    site.sync(*staff(12), allow_lookalike=True)
    before = site.everything()
    for rows in (staff(6), [row.replace("staff", "") for row in staff(12)]):
        site.write(*rows)
        assert "--yes" in site.run(exit_code=2).stderr
    site.write(*staff(6))
    assert site.run("--dry-run", exit_code=2).stdout.count("left ") == 6
    assert site.everything() == before
    site.run("--yes")
    assert site.api.get("/v1/people", params={"has_access": True, "gallery": site.api.gallery}).json()["total"] == 6
    site.sync(staff(6)[-1])  # Five may always go.
    assert not site["e2"]["active"]


def test_a_last_row_that_was_cut_clears_nothing(site):
    site.sync("a,Ann,s1/1.pgm,staff,2020-01-31,active,2")
    site.sync("a,Ann,s1/1.pgm,staff")
    assert site.who("s1/1.pgm") == "denied"


@pytest.mark.parametrize("command", ["sync", "enroll"])
def test_decisions_made_by_hand_outrank_the_file(site, new_key, command):
    header = "id,photo,groups,last day,active"
    site.write(*(f"e{n},s{n}/1.pgm,staff;lab,2090-12-31,yes" for n in range(1, 6)), header=header)
    site.run(command=command)
    site.patch("e1", active=False)
    checked(new_key(site.api, "enroller").post("/v1/people/e2/restrict", json={"groups": ["staff"]}))
    site.patch("e3", valid_until="2080-01-01T00:00:00Z")
    checked(site.api.delete("/v1/people/e4"))
    site.write(*(f"e{n},s{n}/1.pgm,staff;lab;sales,2091-12-31,yes" for n in range(1, 6)), header=header)
    for _ in range(2):
        site.run(command=command, exit_code=1)
        report = csv.DictReader((site.folder / "refusals.csv").read_text("utf-8-sig").splitlines())
        reasons = [(row["person_id"], row["reason"]) for row in report]
        assert reasons == [("e1", "conflict"), ("e2", "conflict"), ("e3", "conflict"), ("e4", "erased")]
        assert (site["e1"]["active"], site["e2"]["groups"]) == (False, ["staff", "sales"])
        assert [site[one]["valid_until"][:4] for one in ("e3", "e5")] == ["2080", "2092"]
        assert site.who("s4/1.pgm") == "unknown"

    site.patch("e1", active=True)
    site.patch("e2", groups=["staff", "lab", "sales"])
    site.patch("e3", valid_until=None)
    site.run("--allow-erased", "e4", command=command, key=new_key(site.api, "enroller").issued["key"], exit_code=1)
    assert site.who("s4/1.pgm") == "unknown"
    assert "conflict " not in site.run("--allow-erased", "e4", command=command).stdout
    assert (site.who("s4/1.pgm"), site["e3"]["valid_until"][:4]) == ("e4", "2092")


def test_a_suspension_by_hand_outlasts_leaving_and_coming_back(site):
    site.sync(*staff(3))
    site.sync(*staff(1), confirmed=True)
    site.patch("e2", active=False)
    assert site.sync(*staff(3)) == {"e2": "conflict"}
    assert [site.who(f"s{n}/1.pgm") for n in (2, 3)] == ["denied", "e3"]


def test_a_leavers_file_outranks_the_roster(site):
    site.sync(*staff(2))
    site.write("e1,no", header="id,active")
    site.run(command="enroll")
    assert site.sync(*staff(2)) == {"e1": "conflict"}
    assert site.who("s1/1.pgm") == "denied"


def test_only_a_status_lifts_what_a_status_suspended(site):
    site.sync("a,Ann,s1/1.pgm,,,terminated,")
    assert site.sync("a,s1/1.pgm", header="id,photo") == {"a": "conflict"}
    assert site.who("s1/1.pgm") == "denied"
    site.sync("a,Ann,s1/1.pgm,,,active,")
    assert site.who("s1/1.pgm") == "a"


def test_a_photo_erased_by_hand_stays_erased(site):
    site.sync(*staff(1))
    checked(site.api.delete(f"/v1/people/e1/faces/{site['e1']['faces'][0]['id']}"))
    assert site.sync(*staff(1)) == {"e1": "conflict"}
    assert site["e1"]["faces"] == []


def test_other_rosters_and_visitors_are_safe(site):
    site.sync("c1,Con,s1/1.pgm,contractors,,,", source="contractors")
    site.api.enroll("17", site.folder / "s2/1.pgm", name="A Visitor", groups="visitors")
    site.api.enroll("18", site.folder / "s3/1.pgm", name="Another Visitor", groups="visitors")
    before = [site[one] for one in ("c1", "17", "18")]
    rows = ("c1,Con,s1/1.pgm,staff,,left,", "17,Eve,s5/1.pgm,staff,,,", "18,Max,,staff,,,")
    assert site.sync(*rows) == {"c1": "other_source", "17": "mismatch", "18": "other_person"}
    assert [site[one] for one in ("c1", "17", "18")] == before

    site.sync("c2,Two,s6/1.pgm,,,,", source="contractors")
    assert site.sync("c1,Con,s1/2.pgm,staff,,,") == {}
    assert (site.who("s1/1.pgm"), site["c1"]["source"], len(site["c1"]["faces"])) == ("c1", "roster", 1)


def test_it_takes_over_from_enroll(site):
    site.write(*staff(2))
    site.run(command="enroll")
    assert site.sync(*staff(2)) == {}
    site.sync(staff(1)[0].replace("1.pgm", "2.pgm"))
    assert (len(site["e1"]["faces"]), site["e2"]["active"]) == (1, False)


def test_an_id_that_went_to_someone_new_does_not_let_the_leaver_back_in(site):
    site.sync(*staff(2))
    site.sync(*staff(1))
    for photo in ("s7/1.pgm", "s7/1.pgm", "absent.jpg"):
        assert "e2" in site.sync(*staff(1), f"e2,New Hire,{photo},staff,,active,1")
        assert site.who("s2/1.pgm") == "denied"


def test_access_is_lost_whatever_becomes_of_the_photo_or_the_row(site, new_key):
    site.sync(*staff(5))
    (site.folder / "junk.jpg").write_text("junk")
    rows = ("e1,,junk.jpg,,,left,", "e2,,absent.jpg,,2020-01-01,,", "e3,,s9/1.pgm,,,,", "e4,,,staff,soon,left,")
    site.sync(*rows, "e5,Five,s5/1.pgm,lab,,,", key=new_key(site.api, "enroller").issued["key"])
    assert [site.who(f"s{n}/1.pgm") for n in (1, 2, 4)] == ["denied"] * 3
    assert [(site[one]["groups"], len(site[one]["faces"])) for one in ("e3", "e5")] == [([], 1)] * 2


def test_a_run_that_is_killed_at_any_call_is_finished_by_the_next(site, new_gallery, sface_server):
    night_two = ("e1,One,s1/2.pgm,lab,,,", "e3,Person 3,s3/1.pgm,staff,,active,1")

    def state():
        people = site.api.get("/v1/people").json()["items"]
        return [(one["id"], one["name"], one["groups"], one["active"], len(one["faces"])) for one in people]

    for calls in range(1, 6):

        class Killed(Client):
            left = calls

            def __getattribute__(self, name):
                if name in ("enroll", "follow_roster"):
                    type(self).left -= 1
                    if type(self).left < 0:
                        raise KcnrcError("killed", "")
                return super().__getattribute__(name)

        site.api = new_gallery(sface_server)
        site.sync(*staff(2))
        with suppress(KcnrcError):
            site.sync(*night_two, client=Killed, workers=1)
        assert calls < 2 or not site["e2"]["active"]
        site.sync(*night_two)
        assert sorted(state()) == [
            ("e1", "One", ["lab"], True, 1),
            ("e2", "Person 2", ["staff"], False, 1),
            ("e3", "Person 3", ["staff"], True, 1),
        ]


def test_who_may_enrol_an_erased_person_by_hand(site, new_key):
    photo, enroller = site.folder / "s1/1.pgm", new_key(site.api, "enroller")
    site.api.enroll("a", photo)
    checked(site.api.delete("/v1/people/a"))
    assert_problem(enroller.send_faces("/v1/enroll", [photo], person_id="a"), 409, "erased")
    assert not enroller.post("/api/v1/recognition/subjects", json={"subject": "a"}).is_success
    site.api.enroll("a", photo)
    assert site.api.get("/v1/events").json()["items"][0]["detail"]["was_erased"]

    site.patch("a", retain_until=(datetime.now(UTC) + timedelta(seconds=0.5)).isoformat())
    wait_until(lambda: site.api.get("/v1/people/a").status_code == 404)
    assert site.sync("a,,s1/1.pgm,,,,") == {"a": "erased"}
    enroller.enroll("a", photo)


@pytest.mark.parametrize("command", ["sync", "enroll"])
def test_whoever_refuses_has_no_face_and_is_no_error(site, command):
    def night(*consents):
        site.write(*(f"e{n},s{n}/1.pgm,{one}" for n, one in enumerate(consents, 1)), header="id,photo,Consent")
        site.run(command=command)
        return [site.who(f"s{n}/1.pgm") for n in (1, 2, 3)]

    assert night("no", "form 7", "yes") == ["unknown", "e2", "e3"]
    for withdrawal in ("withdrawn", "withdrawn", ""):
        assert night("no", withdrawal, "yes") == ["unknown", "unknown", "e3"]
    site.patch("e3", consent="no")
    assert night("yes", "form 8", "yes") == ["e1", "e2", "unknown"]


def test_a_roster_does_not_enrol_again_the_leavers_whose_faces_were_erased(site):
    checked(site.api.patch(f"/v1/galleries/{site.api.gallery}", json={"erase_leavers_after_days": 30}))
    site.sync(*staff(2))
    rows = "e1,,s1/1.pgm,,2020-01-01,,", staff(2)[1], "e3,,s3/1.pgm,,2020-01-01,,"
    assert site.sync(*rows) == {}
    wait_until(lambda: not site["e1"]["faces"])
    assert site.sync(*rows) == {}
    assert [site.who(f"s{n}/1.pgm") for n in (1, 3)] == ["unknown"] * 2
    assert site.sync("e1,,s1/1.pgm,,2090-01-01,,", *rows[1:]) == {}
    assert site.who("s1/1.pgm") == "e1"
