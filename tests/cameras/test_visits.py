import base64

import cv2
import numpy as np
import pytest

from devtools.server import checked
from devtools.video import PASSWORD, HttpCamera, shown, write_video
from kcnrc.calibration.liveness import visit_score
from kcnrc.calibration.policy import share_of_look
from kcnrc.errors import InvalidInput
from kcnrc.schemas.cameras import Camera
from kcnrc.schemas.common import validated
from tests.helpers import assert_problem


def side_by_side(left, right, right_scale=1.0):
    for one, other in zip(shown(left, 2), shown(right, 2), strict=True):
        small = cv2.resize(other, None, fx=right_scale, fy=right_scale)
        beside = np.full_like(other, 110)
        beside[: small.shape[0], : small.shape[1]] = small
        yield np.hstack([one, beside])


def test_someone_who_lingers_is_one_event_and_someone_who_returns_is_another(site, film, clips):
    video = film((clips["0009"], 8), (clips["0001"], 7), ([], 2), (clips["0001"], 1), ([], 6), (clips["0001"], 1))
    assert site.replay(video) == [("unknown", None), ("match", "0001"), ("match", "0001")]
    assert site.decisions() == []


def test_only_those_at_the_door_are_judged(site, tmp_path, clips):
    beside = write_video(tmp_path / "beside.mkv", side_by_side(clips["0009"], clips["0001"]))
    behind = write_video(tmp_path / "behind.mkv", side_by_side(clips["0009"], clips["0001"], 0.45))
    assert sorted(site.replay(beside)) == [("match", "0001"), ("unknown", None)]
    site.change(min_face=0.1)
    assert site.replay(behind) == [("unknown", None)]
    site.change(zone=[0, 0, 0.5, 1])
    assert site.replay(beside) == [("unknown", None)]
    site.change(zone=None, min_face=0.9)
    assert site.replay(beside) == []


def test_the_doors_rules_hold_at_its_camera(site, film, tmp_path, clips):
    site.change(allowed_groups=["staff"])
    assert site.replay(film((clips["0001"], 4))) == [("denied", "0001")]
    site.change(allowed_groups=None, rotation=90)
    sideways = (np.ascontiguousarray(np.rot90(frame)) for frame in shown(clips["0001"], 1))
    assert site.replay(write_video(tmp_path / "sideways.mp4", sideways)) == [("match", "0001")]
    site.change(rotation=0)
    grey = (frame[..., 1:2].repeat(3, axis=2) for frame in shown(clips["0001"], 4))
    assert site.replay(write_video(tmp_path / "grey.mp4", grey)) == [("low_quality", None)]


def test_a_longer_stay_meets_a_higher_threshold(site, film, clips):
    def threshold(seconds):
        video = film((clips["0009"], seconds)).read_bytes()
        return checked(site.api.post(f"{site.path}/try", content=video))["visits"][0]["threshold"]

    assert checked(site.api.get(site.path))["threshold"] < threshold(0.3) < threshold(3) - 0.02
    assert 0.99 < sum(map(share_of_look, range(1, 10**4))) <= 1
    assert visit_score(2, [-4, -4]) == -2
    assert visit_score(-1, [9]) == -1


def test_doors_try_shows_a_recording_and_refuses_other_files(site, film, clips, kcnrc, tmp_path):
    service = {"url": site.server.url}
    lines = kcnrc("doors", "try", film((clips["0001"], 1), (clips["0009"], 1), suffix="avi"), **service).stdout
    assert "1 of 2 visits" in lines
    with HttpCamera(shown([], 1)) as camera:
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{camera.url('a.ts')}\n#EXT-X-ENDLIST\n"
        for body in (playlist, f"ffconcat version 1.0\nfile {film(([], 1)).name}\n", "", "text"):
            assert_problem(site.api.post(f"{site.path}/try", content=body), 422, "unreadable_video")
        assert not camera.paths


def test_a_preview_says_what_to_change(site, clips, kcnrc, tmp_path):
    def advice(frames=None, **fields):
        if frames:
            camera.show(frames)
        site.change(camera={"url": camera.url()}, **fields)
        return " ".join(checked(site.api.get(f"{site.path}/preview"))["advice"])

    assert_problem(site.api.get(f"{site.path}/preview"), 409, "no_camera")
    with HttpCamera(shown([], 1)) as camera:
        assert "No face" in advice()
        assert advice(shown(clips["0001"], 1)) == ""
        picture = base64.b64decode(checked(site.api.get(f"{site.path}/preview"))["jpeg_base64"])
        assert cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR).shape == (480, 640, 3)
        assert "outside the zone" in advice(zone=[0, 0, 0.1, 0.1])
        assert "too small" in advice(zone=None, min_face=0.9)
        backlit = [frame // 2 for frame in shown(clips["0001"], 1)]
        for frame in backlit:
            frame[:, :120] = 255
        assert "backlit" in advice(backlit, min_face=None)
        assert "backlit" in kcnrc("doors", "preview", site.door, url=site.server.url).stdout
        assert (tmp_path / "preview.jpg").stat().st_size


def test_only_an_admin_of_all_galleries_sets_an_address(classic, new_key):
    limited = new_key(classic, "admin", galleries=[classic.gallery])
    door = {"id": classic.gallery, "zone": [0, 0, 1, 1]}
    assert_problem(
        limited.post("/v1/doors", json=door | {"camera": {"url": "rtsp://127.0.0.1:1"}}), 403, "gallery_forbidden"
    )
    checked(limited.post("/v1/doors", json=door))
    assert_problem(limited.patch(f"/v1/doors/{door['id']}", json={"camera": None}), 403, "gallery_forbidden")


@pytest.mark.parametrize(
    "url",
    [
        f"file:///{PASSWORD}",
        f"concat:{PASSWORD}|b",
        f"udp://a:{PASSWORD}@127.0.0.1",
        f"rtsp://a:{PASSWORD}@169.254.1.1/",
        f"rtsp://a:{PASSWORD}@0xa9fe0101/",
        f"http://a:{PASSWORD}@[fe80::1]/",
        f"rtsp://a:12/{PASSWORD}@127.0.0.1/",
        f"rtsp://a:{PASSWORD}#@127.0.0.1/",
        "rtsp://127.0.0.1/…",
    ],
)
def test_other_addresses_are_refused_without_being_repeated(url):
    with pytest.raises(InvalidInput, match="url: ") as caught:
        validated(Camera, {"url": url})
    assert PASSWORD not in caught.value.detail
