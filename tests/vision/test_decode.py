import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from kcnrc.errors import InvalidInput, TooLarge
from kcnrc.vision.decode import Picture
from tests.helpers import saved

FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "BMP", "TIFF", "GIF", "PPM"]
_TO_STORED = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # Pillow's Transpose that each tag undoes.


def scene(width=96, height=64):
    corners = np.array([[[250, 10, 10], [10, 250, 10]], [[10, 10, 250], [240, 240, 240]]], np.uint8)
    return Image.fromarray(corners).resize((width, height), Image.Resampling.BILINEAR)


def stored_turned(image, orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = image.transpose(_TO_STORED[orientation]) if orientation > 1 else image
    return saved(stored, format, exif=exif.tobytes())


def assert_shows(data, image, **options):
    picture = Picture(data, **options)
    pixels, _ = picture.pixels()
    assert picture.size == image.size
    assert np.abs(pixels - np.asarray(image.convert("RGB").resize(pixels.shape[1::-1]), float)).mean() < 6


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(format, orientation):
    assert_shows(stored_turned(scene(), orientation, format), scene())


def test_a_large_jpeg_is_decoded_small_until_more_is_asked():
    picture = Picture(stored_turned(scene(4000, 3000), 6, "JPEG"))
    assert (picture.pixels()[0].shape, picture.size) == ((750, 1000, 3), (4000, 3000))
    assert picture.pixels(1500)[1] == 0.5


def test_a_keys_rotation_turns_clockwise():
    assert_shows(saved(scene().rotate(90, expand=True)), scene(), rotation_degrees=90)


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("RGBA", "PNG"), ("LA", "PNG"), ("L", "PPM")])
def test_colour_modes(mode, format):
    assert_shows(saved(scene().convert(mode), format), scene().convert(mode))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("bits", [10, 16])
@pytest.mark.parametrize("size", [(96, 64), (4200, 64)])
def test_deep_grey_is_scaled_not_clipped(format, bits, size):
    grey = ImageOps.autocontrast(scene(*size).convert("L"))
    assert_shows(saved(Image.fromarray(np.asarray(grey).astype(np.uint16) << (bits - 8)), format), grey)


def test_what_is_transparent_is_not_seen():
    hidden = scene()
    hidden.putalpha(0)
    assert Picture(saved(hidden, "PNG")).pixels()[0].min() == 255


@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_file_is_refused(format):
    data = saved(Image.effect_noise((200, 200), 60).convert("RGB"), format)
    with pytest.raises(InvalidInput, match="photo"):
        Picture(data[: len(data) // 2], label="photo").pixels()


def test_too_many_pixels_are_refused_from_the_header():
    jpeg = saved(scene())
    at = jpeg.index(b"\xff\xc0") + 5
    for data in (
        jpeg[:at] + struct.pack(">HH", 60000, 60000) + jpeg[at + 4 :],
        saved(Image.new("1", (8000, 8000)), "PNG"),
    ):
        with pytest.raises(TooLarge):
            Picture(data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", FORMATS)
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), min_size=1, max_size=6))
def test_damage_gives_pixels_or_a_clear_error(format, damage):
    data = bytearray(saved(scene(), format))
    for place, value in damage:
        data[place % len(data)] = value
    with suppress(InvalidInput, TooLarge):
        assert Picture(bytes(data)).pixels()[0].shape[2] == 3
