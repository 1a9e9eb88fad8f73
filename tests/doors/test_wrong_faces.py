"""The ways in which the wrong face could get `match`, with real faces."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from devtools import damage
from devtools.faces import lfw_portraits, people_of
from tests.helpers import assert_problem, opened, saved


@pytest.fixture(scope="module")
def portraits(face_sets):
    return [photo.read_bytes() for photo in lfw_portraits(development=False)[300:360]]


def scene(size, *faces):
    """Each face is an LFW photo, the size that its face gets, and where its middle goes."""
    frame = Image.new("RGB", size, (110, 110, 110))
    for photo, face_px, (x, y) in faces:
        side = round(face_px * 1.5)
        head = opened(photo).crop((44, 44, 206, 206)).resize((side, side), Image.Resampling.LANCZOS)
        frame.paste(head, (x - side // 2, y - side // 2))
    return saved(frame, quality=92)


def refusal(api, *photos, person_id="new", **fields):
    response = api.send_faces("/v1/enroll", photos, person_id=person_id, **fields)
    return None if response.is_success else response.json()["code"]


def test_someone_elses_photo_is_refused_and_a_true_one_is_not(sface, face_sets):
    people = list(people_of(face_sets / "ar").values())[:61]
    wrong, true = [], []
    for number, photos in enumerate(people[:60]):
        sface.enroll(str(number), photos[0], allow_lookalike=True)
        options = {"person_id": str(number), "allow_lookalike": True, "dry_run": True}
        wrong.append(refusal(sface, people[number + 1][1], **options))
        true.append(refusal(sface, photos[7], **options))
    assert wrong.count("mismatch") >= 58
    assert true.count(None) >= 58


def test_the_odd_photo_is_rejected_and_the_rest_are_kept(sface, webcam):
    for _ in range(2):  # The second time, the others are stored already.
        done = sface.enroll("a", webcam["0006"][0], *webcam["0001"][:2])
        assert [(one["index"], one["reason"]) for one in done["rejected"]] == [(0, "mismatch")]
        assert [one["index"] for one in done["faces"]] == [1, 2]
    assert (sface.who(webcam["0006"][1]), sface.who(webcam["0001"][2])) == ("unknown", "a")
    outvoted = sface.enroll("a", *webcam["0006"][:2], webcam["0001"][3])
    assert [one["index"] for one in outvoted["faces"]] == [2]


def test_classic_catches_many_wrong_photos(classic, orl):
    for number, photos in enumerate(orl):
        classic.enroll(str(number), photos[0])
    options = {"allow_lookalike": True, "dry_run": True}
    wrong = [refusal(classic, orl[n - step][1], person_id=str(n), **options) for n in range(13) for step in (1, 2, 3)]
    true = [refusal(classic, photo, person_id=str(n), **options) for n in range(13) for photo in orl[n][1:5]]
    assert wrong.count("mismatch") > 0.3 * len(wrong)
    assert true.count(None) >= 0.95 * len(true)


@pytest.mark.parametrize(
    ("size", "stranger_px", "bystander_px"),
    [
        ((1280, 720), 40, 90),
        ((1920, 1080), 45, 90),
        ((1920, 1080), 63, 200),
        ((1080, 1920), 50, 120),
        ((3840, 2160), 48, 260),
    ],
)
def test_a_small_stranger_in_the_centre_outranks_a_bystander(sface, portraits, size, stranger_px, bystander_px):
    for number in range(3):
        bystander, stranger = portraits[2 * number : 2 * number + 2]
        sface.enroll(str(number), bystander)
        corner = (bystander, bystander_px, (round(0.8 * bystander_px),) * 2)
        assert sface.who(scene(size, corner)) == str(number)
        answer = sface.identify(scene(size, corner, (stranger, stranger_px, (size[0] // 2, size[1] // 2))))
        assert (answer["decision"], answer["faces_found"]) == ("unknown", 2)
        assert abs(answer["face"]["box"][0] - size[0] / 2) < stranger_px


def test_classic_too_judges_the_face_in_the_centre(classic, portraits):
    frame = scene((1920, 1080), (portraits[0], 300, (240, 240)), (portraits[1], 90, (960, 540)))
    answer = classic.identify(frame)
    assert (answer["faces_found"], round(answer["face"]["box"][0], -2)) == (2, 900)


@pytest.mark.parametrize(("size", "small_px"), [((1920, 1080), 45), ((3840, 2160), 99)])
def test_comprefaces_routes_return_small_faces_beside_large(sface, portraits, size, small_px):
    frame = scene(size, (portraits[0], 400, (size[0] // 2, size[1] // 2)), (portraits[1], small_px, (200, 200)))
    assert len(sface.post("/api/v1/detection/detect", files={"file": frame}).json()["result"]) == 2


@pytest.mark.parametrize("place", [(1920, 1080), (300, 1900)])
def test_a_lone_small_face_is_found_in_4k(sface, portraits, place):
    found = [sface.identify(scene((3840, 2160), (photo, 38, place)))["faces_found"] for photo in portraits[:4]]
    assert found == [1] * 4


def test_two_people_are_refused_unless_one_is_plainly_the_subject(sface, portraits):
    for first, second in zip(portraits[:6], portraits[6:], strict=False):
        side_by_side = scene((500, 250), (first, 110, (130, 125)), (second, 88, (380, 125)))
        beside_the_centre = scene((1280, 720), (first, 150, (640, 360)), (second, 120, (840, 360)))
        assert refusal(sface, side_by_side) == refusal(sface, beside_the_centre) == "several_faces"
    (used,) = sface.enroll("a", scene((900, 600), (portraits[0], 200, (450, 300)), (portraits[1], 90, (100, 100))))[
        "faces"
    ]
    assert (used["faces_found"], round(used["box"][0], -2)) == (2, 400)


@pytest.mark.parametrize(
    "kind",
    [
        "grey, noise and blur 4.5",
        "motion across 21",
        "turned 180",
        "pixelated 8",
        "negative",
        "glass blocks",
        "halftone",
    ],
)
def test_a_damaged_photo_admits_nobody(sface, portraits, kind):
    bad = [damage.damaged(photo, (damage.FORESEEN | damage.UNFORESEEN)[kind]) for photo in portraits]
    refused = [refusal(sface, photo, person_id=str(n), allow_lookalike=True) for n, photo in enumerate(bad[:10])]
    assert refused.count(None) <= 1
    assert "match" not in {sface.identify(photo)["decision"] for photo in bad[10:]}


@pytest.mark.parametrize("features", ["sface", "classic"])
@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_photo_is_refused_as_such_unless_the_key_turns_it(
    request, webcam, new_key, features, degrees, new_database
):
    api = request.getfixturevalue(features)
    turned = [saved(opened(webcam[name][0]).rotate(degrees, expand=True)) for name in ("0001", "0003", "0005")]
    assert [refusal(api, photo) for photo in turned] == ["not_upright"] * 3
    turning = new_key(api, "admin", rotation=degrees)
    turning.enroll("a", turned[0])
    assert api.who(webcam["0001"][1]) == "a"
    assert turning.send_faces("/v1/strangers", turned[1:]).json()["added"] == 2


@pytest.mark.parametrize("degrees", [45, -45])
def test_a_tilted_head_is_matched_or_told_so(sface, portraits, degrees):
    answers = []
    for number, photo in enumerate(portraits[:20]):
        sface.enroll(str(number), photo)
        answer = sface.who(damage.damaged(photo, lambda pixels: damage.turned(pixels, degrees)))
        answers.append("match" if answer == str(number) else answer)
    assert "unknown" not in answers
    assert answers.count("match") >= 15


def test_a_drawing_is_refused(sface):
    for shade in ("gold", "peachpuff", "white"):
        drawing = Image.new("RGB", (300, 300), "lightgrey")
        pen = ImageDraw.Draw(drawing)
        pen.ellipse((70, 50, 230, 250), shade, "black", 2)
        for x in (120, 180):
            pen.ellipse((x - 12, 122, x + 12, 138), "black")
            pen.line((x - 18, 110, x + 18, 110), "black", 4)
        pen.line((150, 135, 143, 175, 157, 175), "black", 2)
        pen.arc((115, 170, 185, 215), 20, 160, "darkred", 5)
        assert refusal(sface, saved(drawing)) in ("no_face", "unrecognisable", "blurred")


def test_files_with_harmless_flaws_give_the_clean_files_decision(sface, webcam):
    sface.enroll("a", webcam["0001"][0])
    image = opened(webcam["0001"][1])
    deep = np.asarray(image.convert("L")).astype(np.uint16) * 4
    deep[7, 7] = 65535
    flawed = [saved(image, progressive=progressive)[:-cut] for progressive in (False, True) for cut in (1, 2)]
    flawed += [
        saved(image, format, exif=b"Exif\0\0" + junk)
        for format in ("JPEG", "PNG", "WEBP")
        for junk in (b"junk", b"MM\0*\xff\xff\xff\xff")
    ]
    flawed.append(cv2.imencode(".png", deep)[1].tobytes())
    assert [sface.who(file) for file in flawed] == ["a"] * len(flawed)
    assert_problem(sface.send_faces("/v1/identify", [saved(image)[:-200]]), 422, "unreadable_image")
