"""Finding and exporting events."""

import csv
import io
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from devtools.server import checked
from tests.helpers import face


def exported(user):
    name, text = user.downloads("Export as CSV")
    assert text.startswith('\ufeff"id",')
    return name, list(csv.DictReader(io.StringIO(text[1:])))


def test_an_auditor_finds_who_came_through_a_door_on_a_local_day(user, service, api, orl, new_key, connect):
    api.enroll("e1", *orl[0][:3], name="Night porter")
    api.enroll("e2", *orl[1][:3], name="Courier")
    front, back = (
        new_key(api, "door", liveness="off", name=name, galleries=[api.gallery]) for name in ("Front", "Back")
    )
    # In Berlin, 29 March 2026 lasts from 23:00 to 22:00 UTC, as the clocks go forward.
    moments = ["2026-03-28 22:59", "2026-03-28 23:01", "2026-03-29 21:59", "2026-03-29 22:01", "2026-03-29 12:00"]
    for moment, door, person in zip(moments, [front] * 4 + [back], (0, 0, 1, 1, 0), strict=True):
        event = door.identify(orl[person][0])["event_id"]
        with closing(sqlite3.connect(service.data_dir / "kcnrc.db")) as database, database:
            database.execute("update events set time = ? where id = ?", (f"{moment}:00.000000", event))

    user.start(connect(service), key=new_key(api, "auditor").issued["key"])
    expect(user.page.get_by_role("navigation").get_by_role("link")).to_have_text(["Events"])
    expect(user.rows("Events").first).to_contain_text("Key created")
    user.field("Door").fill("front")
    user.field("From").fill("20266-03-29")
    user.sees_beside("From", "a year of four digits")
    user.field("From").fill("2026-03-29")
    user.field("To").fill("2026-03-29")
    expect(user.rows("Events")).to_have_count(2)
    expect(user.rows("Events")).to_contain_text(["23:59:00MatchfrontCourier", "00:01:00MatchfrontNight porter"])
    name, rows = exported(user)
    assert name == "events-front-2026-03-29-2026-03-29.csv"
    assert [row["time"] for row in rows] == ["2026-03-29T00:01:00+01:00", "2026-03-29T23:59:00+02:00"]

    user.field("Person").fill("porter")
    user.press("Night porter (e1)")
    expect(user.rows("Events")).to_have_count(1)
    user.field("Decision").select_option("Denied")
    user.sees("No event fits")
    user.field("Door").fill("front door")
    user.sees_beside("Door", "with no spaces")


def test_changes_are_told_in_words_and_views_of_snapshots_stay_out_of_the_way(user, api, orl, new_key):
    api.enroll("e1", *orl[0][:3], name="Night porter", groups=["staff"])
    reader = new_key(api, "door", liveness="off", name="Lab", galleries=[api.gallery])
    checked(api.patch("/v1/doors/lab", json={"snapshot_days": 7, "allowed_groups": ["lab"]}))
    user.start(api, "Events")
    user.field(f"Only the gallery {api.gallery}").check()
    expect(user.rows("Events").first).to_contain_text("Admitted groups changed from everyone to lab")
    checked(api.patch("/v1/people/e1", json={"active": False, "valid_until": "2099-01-01T11:00:00Z"}))
    expect(user.rows("Events").first).to_contain_text("SuspendedValid until changed from none to 1 Jan 2099, 12:00")
    assert reader.who(orl[0][0]) == "denied"
    expect(user.rows("Events").first.get_by_alt_text("Snapshot")).to_be_visible()
    user.looks_over("events")

    user.press("Enlarge snapshot")
    expect(user.page.get_by_role("dialog").get_by_alt_text("Snapshot")).to_be_visible()
    user.press("Close")
    kinds = [row["type"] for row in exported(user)[1]]
    assert "snapshot.read" not in kinds
    expect(user.rows("Events")).to_have_count(len(kinds))
    user.field("Include views of faces and snapshots").check()
    expect(user.rows("Events").first).to_contain_text("Snapshot viewed")
    assert [row["type"] for row in exported(user)[1]] == [*kinds, "snapshot.read"]


def test_the_list_pages_back_through_everything(user, service, new_gallery):
    api = new_gallery(service, features="vectors", threshold=0.5)
    api.enroll("e1", face(1))
    for number in range(110):
        api.identify(face(2, number))
    user.start(api, "Events")
    user.field(f"Only the gallery {api.gallery}").check()
    for shown in (50, 100):
        user.sees(f"{shown} events so far")
        user.press("Show older")
    user.sees("112 events, and none older")
    expect(user.rows("Events").last).to_contain_text("Gallery created")
