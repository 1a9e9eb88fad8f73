"""What the service must do with real photos, through HTTP."""

import numpy as np
import pytest
from PIL import Image

from devtools.faces import people_of
from tests.helpers import opened, saved
from tests.vision.test_decode import stored_turned


@pytest.fixture(params=["sface", "classic"])
def one_person(request, webcam, new_database):
    api = request.getfixturevalue(request.param)
    assert api.enroll("first", webcam["0001"][0])["features"] == request.param
    return api


def test_one_photo_is_enough(one_person, webcam):
    assert one_person.who(webcam["0001"][1]) == "first"
    assert {one_person.who(photos[0]) for name, photos in webcam.items() if name != "0001"} == {"unknown"}


def test_webcam_with_two_frames_each(sface, webcam):
    enrolled, strangers = list(webcam)[:10], list(webcam)[10:]
    for name in enrolled:
        sface.enroll(name, *webcam[name][:2])
    answers = [(name, sface.who(photo)) for name in enrolled for photo in webcam[name][2:]]
    assert np.mean([name == answer for name, answer in answers]) >= 0.9
    assert all(answer in (name, "unknown") for name, answer in answers)
    assert {sface.who(photo) for name in strangers for photo in webcam[name]} == {"unknown"}


@pytest.mark.slow
def test_classic_on_orl(classic, face_sets):
    rng = np.random.default_rng(7)
    people = {name: rng.permutation(photos) for name, photos in people_of(face_sets / "orl").items()}
    names = rng.permutation(list(people)).tolist()
    for name in names[:30]:
        classic.enroll(name, *people[name][:5])
    answers = [(name, classic.identify(photo)) for name in names[:30] for photo in people[name][5:]]
    assert np.mean([answer["candidates"][0]["person_id"] == name for name, answer in answers]) >= 0.92
    assert np.mean([(answer["person"] or {}).get("id") == name for name, answer in answers]) >= 0.6
    assert sum(classic.identify(photo)["decision"] == "match" for name in names[30:] for photo in people[name]) <= 1


def test_orientations_match_with_boxes_in_the_upright_picture(one_person, webcam):
    upright = opened(webcam["0001"][1])
    answers = [one_person.identify(stored_turned(upright, orientation, "JPEG")) for orientation in range(1, 9)]
    assert {answer["decision"] for answer in answers} == {"match"}
    assert np.ptp([answer["face"]["box"] for answer in answers], axis=0).max() <= 6


def test_formats_and_modes_give_the_plain_jpegs_decision(one_person, webcam):
    for name, expected in (("0001", "first"), ("0002", "unknown")):
        image = opened(webcam[name][1])
        files = [saved(image, format) for format in ("PNG", "WEBP", "HEIF", "AVIF", "BMP", "TIFF", "GIF")]
        files += [
            saved(image.convert(mode), format) for mode, format in (("L", "PPM"), ("CMYK", "JPEG"), ("RGBA", "PNG"))
        ]
        files.append(saved(Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257), "PNG"))
        files.append(saved(image, progressive=True))
        assert [one_person.who(file) for file in files] == [expected] * len(files)


def test_faces_of_every_size_are_found(one_person, webcam):
    image = opened(webcam["0001"][1])
    x, y, width, height = one_person.identify(saved(image))["face"]["box"]
    filling = image.crop((x, y, x + width, y + height)).resize((width * 4, height * 4))
    frame = Image.new("RGB", (1920, 1080), "grey")
    frame.paste(image.resize((256, 192), Image.Resampling.LANCZOS), (1200, 300))
    pictures = (filling, image.resize((4000, 3000)), frame)
    assert [one_person.who(saved(picture, quality=92)) for picture in pictures] == ["first"] * 3


def test_things_that_are_no_face(one_person, webcam):
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    things = [
        Image.fromarray(noise),
        Image.new("RGB", (640, 480), "tan"),
        opened(webcam["0001"][0]).crop((0, 0, 150, 200)),
    ]
    things += [Image.new("L", size) for size in ((30, 30), (5000, 1), (2, 900))]
    tiny = [Image.fromarray(noise[:side, :side]) for side in (1, 29)]
    assert {one_person.identify(saved(thing))["reason"] for thing in tiny} == {"face_too_small"}
    assert {one_person.who(saved(thing)) for thing in things} == {"no_face"}
