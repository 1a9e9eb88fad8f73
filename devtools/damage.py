"""Ways to ruin a photo, on BGR pixels in LFW's framing: 250 pixels square, with the eyes at (104, 113) and (146, 113).

`FORESEEN` kinds give the shipped damage directions. `UNFORESEEN` kinds are only ever measured.
"""

from functools import partial

import cv2
import numpy as np
from PIL import Image

_MASK = np.array([[84, 130], [125, 122], [166, 130], [158, 168], [125, 186], [92, 168]])
_ROWS, _COLUMNS = np.indices((250, 250), np.float32)


def damaged(photo: bytes, damage) -> bytes:
    pixels = damage(cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_COLOR))
    return cv2.imencode(".png", np.clip(pixels, 0, 255).astype(np.uint8))[1].tobytes()


def _random(pixels):
    return np.random.default_rng(int(pixels.sum()))


def grey(pixels):
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def small_and_grey(pixels, scale):
    return cv2.resize(grey(pixels), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def blurred(pixels, sigma):
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def noisy(pixels, levels, channels=1):
    return pixels + _random(pixels).normal(0, levels, (*pixels.shape[:2], channels))


def turned(pixels, degrees):
    height, width = pixels.shape[:2]
    return cv2.warpAffine(pixels, cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1), (width, height))


def smeared(pixels, length, degrees=0):
    line = np.zeros((length, length), np.float32)
    line[length // 2] = 1
    line = cv2.warpAffine(line, cv2.getRotationMatrix2D((length // 2, length // 2), degrees, 1), line.shape)
    return cv2.filter2D(pixels, -1, line / line.sum())


def pixelated(pixels, block):
    small = cv2.resize(pixels, None, fx=1 / block, fy=1 / block, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def compressed(pixels, quality):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_COLOR)


def covered(pixels, corners, level):
    return cv2.rectangle(pixels.copy(), corners[:2], corners[2:], (level,) * 3, cv2.FILLED)


def masked(pixels, colour=(235, 205, 160)):
    return cv2.fillConvexPoly(pixels.copy(), _MASK * len(pixels) // 250, colour, cv2.LINE_AA)


def with_sunglasses(pixels):
    pixels = pixels.copy()
    for x in (104, 146):
        cv2.ellipse(pixels, (x, 113), (18, 13), 0, 0, 360, (15, 15, 15), cv2.FILLED)
    return pixels


def _displaced(pixels, across, down):
    return cv2.remap(pixels, np.float32(_COLUMNS + across), np.float32(_ROWS + down), cv2.INTER_LINEAR)


def _rippled(pixels, length):
    return _displaced(pixels, 5 * np.sin(_ROWS / length), 5 * np.sin(_COLUMNS / length))


def _warped(pixels, amount, centre=(125, 130), radius=40):
    """A negative amount swells that place, a positive one pinches it, and an imaginary one swirls it."""
    place = _COLUMNS - centre[0] + 1j * (_ROWS - centre[1])
    shift = place * (np.exp(amount * np.exp(-((abs(place) / radius) ** 2))) - 1)
    return _displaced(pixels, shift.real, shift.imag)


def _in_blocks(pixels, change, side):
    blocks = pixels[: 250 // side * side, : 250 // side * side].reshape(250 // side, side, 250 // side, side, 3)
    return change(blocks).reshape(250 // side * side, -1, 3)


def _ghosted(pixels, shift):
    return pixels / 2 + np.roll(pixels, shift, axis=(0, 1)) / 2


def _banded(pixels, places, width, depth):
    return pixels * (1 - depth * (places // width % 2))[..., None]


def _glare(pixels, x):
    return pixels + 255 * np.exp(-((_COLUMNS - x) ** 2 + (_ROWS - 120) ** 2) / 900)[..., None]


def _watermarked(pixels):
    pixels = pixels.copy()
    for y in (105, 135, 165):
        cv2.putText(pixels, "SAMPLE", (70, y), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    return pixels


def _scratched(pixels):
    pixels = pixels.copy()
    for start, end in _random(pixels).integers(50, 200, (14, 2, 2)):
        cv2.line(pixels, start, end, (240, 240, 240), 1, cv2.LINE_AA)
    return pixels


def _zoomed(pixels):
    warps = (cv2.getRotationMatrix2D((125, 125), 0, scale) for scale in np.linspace(1, 1.4, 12))
    return np.mean([cv2.warpAffine(pixels, warp, (250, 250)) for warp in warps], axis=0)


def _dithered(pixels):
    return cv2.resize(np.uint8(Image.fromarray(pixels[::2, ::2]).convert("1").convert("L")), (250, 250))


def _drawn(pixels, features):
    """A smiley of random shape and colours in the photo's place: eyes and a mouth, then a nose, then brows."""
    rng = _random(pixels)
    drawing, ink = np.full_like(pixels, rng.integers(170, 256)), (int(rng.integers(60)),) * 3
    skin = [int(level) for level in rng.integers((0, 170, 220), (230, 230, 256))]
    width, apart, eye, smile, line = (int(one) for one in rng.integers((55, 20, 5, 20, 2), (75, 30, 11, 35, 5)))
    cv2.ellipse(drawing, (125, 125), (width, 80), 0, 0, 360, skin, cv2.FILLED, cv2.LINE_AA)
    cv2.ellipse(drawing, (125, 125), (width, 80), 0, 0, 360, ink, line - 1, cv2.LINE_AA)
    cv2.ellipse(drawing, (125, 155), (smile, 16), 0, 10, 170, (0, 0, 110), line + 1, cv2.LINE_AA)
    for x in (125 - apart, 125 + apart):
        cv2.ellipse(drawing, (x, 108), (eye + 2, eye), 0, 0, 360, ink, cv2.FILLED, cv2.LINE_AA)
        if features > 3:
            cv2.line(drawing, (x - 14, 92), (x + 14, 92), ink, line, cv2.LINE_AA)
    if features > 2:
        cv2.polylines(drawing, [np.array([[125, 112], [119, 143], [131, 143]])], False, ink, 2, cv2.LINE_AA)
    return drawing


def _each(name, damage, amounts):
    return {f"{name} {amount}": lambda pixels, amount=amount: damage(pixels, amount) for amount in amounts}


FORESEEN = {
    **_each("blur", blurred, (4,)),
    **_each("grey, noise and blur", lambda pixels, sigma: noisy(blurred(grey(pixels), sigma), 5), (3, 4.5)),
    **_each("much noise and blur", lambda pixels, sigma: noisy(blurred(pixels, sigma), 12), (4.5,)),
    **_each("noise", partial(noisy, channels=3), (45,)),
    **_each("turned", turned, (60, -60, 90, -90, 180)),
    **_each("motion across", smeared, (15, 21, 31)),
    **_each("motion at", lambda pixels, degrees: smeared(pixels, 19, degrees), (45, 90, 135)),
    **_each("ghost", _ghosted, ((0, 8), (0, 14), (10, 0))),
    **_each("pixelated", pixelated, (6, 8)),
    **_each("JPEG", compressed, (3,)),
    **_each("ripples", _rippled, (5, 8)),
    **_each("glare", _glare, (105, 125, 145)),
    **_each("bands", lambda pixels, width: _banded(pixels, _ROWS, width, 0.3), (4, 9)),
    **_each("bars", lambda pixels, width: _banded(pixels, _COLUMNS, width, 0.3), (6,)),
    **_each("eyes covered", lambda pixels, level: covered(pixels, (80, 100, 170, 126), level), (0, 255)),
    **_each("half covered", lambda pixels, x: covered(pixels, (x, 60, x + 70, 200), 128), (50, 130)),
    **_each("stretched", lambda pixels, factor: cv2.resize(pixels, None, fx=factor, fy=1), (0.5, 1.9)),
    **_each("drawing", _drawn, (2, 3, 4)),
    "mask": masked,
    "sunglasses": with_sunglasses,
    "mask and sunglasses": lambda pixels: masked(with_sunglasses(pixels)),
    "negative": lambda pixels: 255 - pixels,
    "posterised": lambda pixels: pixels // 86 * 127,
    "two tones": lambda pixels: 255 * (grey(pixels) > np.median(grey(pixels)[90:170, 90:160])),
    "overexposed": lambda pixels: pixels * 2.6,
    "sketch": lambda pixels: 255.0 * grey(pixels) / (blurred(grey(pixels), 4) + 1.0),
    "watermark": _watermarked,
    **_each("warp", _warped, (-0.7, 0.5, 1j, -1j)),
    **_each("swollen at", lambda pixels, y: _warped(pixels, -0.6, (125, y), 35), (105, 160)),
    **_each("pinched at", lambda pixels, y: _warped(pixels, 0.5, (125, y), 35), (105, 160)),
    "shear": lambda pixels: _displaced(pixels, 0.6 * (_ROWS - 125), 0),
    "interlacing": lambda pixels: _displaced(pixels, 9 * (_ROWS % 2), 0),
    "torn rows": lambda pixels: _displaced(pixels, _random(pixels).normal(0, 6, 32).repeat(8)[:250, None], 0),
    "frosted glass": lambda pixels: _displaced(pixels, *_random(pixels).normal(0, 4, (2, 250, 250))),
    "zoom blur": _zoomed,
    "scratches": _scratched,
    "dithering": _dithered,
    "fog": lambda pixels: noisy(0.2 * blurred(pixels, 2) + 170, 4),
    "embossed": lambda pixels: 128 + 2 * (grey(pixels) - np.roll(grey(pixels), (2, 2), axis=(0, 1)).astype(float)),
    "solarised": lambda pixels: np.where(pixels > 128, 255 - pixels, pixels),
    "split colours": lambda pixels: np.dstack([np.roll(pixels[..., n], 8 * (n - 1), axis=1) for n in range(3)]),
    "eroded": lambda pixels: cv2.erode(pixels, np.ones((7, 7))),
    "dilated": lambda pixels: cv2.dilate(pixels, np.ones((7, 7))),
    "median filter": lambda pixels: noisy(cv2.medianBlur(pixels, 15), 6),
    "oversharpened": lambda pixels: 9.0 * pixels - 8.0 * blurred(pixels, 3),
    "moiré": lambda pixels: pixels * (1 + 0.3 * np.sin((_ROWS + _COLUMNS) / 3))[..., None],
    "nose covered": lambda pixels: covered(pixels, (105, 118, 145, 152), 30),
    "scarf": lambda pixels: covered(pixels, (60, 124, 190, 250), 40),
}
UNFORESEEN = {
    "wide-angle lens": lambda pixels: _warped(pixels, -0.5, radius=75),
    "dented": lambda pixels: _warped(pixels, 0.6 + 0.5j, (108, 135), 30),
    "torn in two": lambda pixels: _displaced(pixels, 14 * (_ROWS > 128), 0),
    "zigzag": lambda pixels: _displaced(pixels, 0, abs(_COLUMNS % 16 - 8)),
    "glass blocks": lambda pixels: _in_blocks(pixels, lambda blocks: blocks[:, ::-1, :, ::-1], 7),
    "spin blur": lambda pixels: np.mean([turned(pixels, degrees) for degrees in range(-16, 17, 2)], axis=0),
    "defocus and noise": lambda pixels: noisy(cv2.blur(pixels, (15, 15)), 9, channels=3),
    "salt and pepper": lambda pixels: np.where(abs(chance := noisy(0 * pixels, 1)) > 1.7, 255 * (chance > 0), pixels),
    "halftone": lambda pixels: 255 * (grey(pixels) > 128 + 100 * (np.sin(_ROWS * 2) * np.sin(_COLUMNS * 2))[..., None]),
    "edges": lambda pixels: pixels * (cv2.Canny(pixels, 60, 120) == 0)[..., None],
    "false colours": lambda pixels: cv2.applyColorMap(grey(pixels), cv2.COLORMAP_INFERNO),
    "flat light": lambda pixels: 128 + 1.5 * (grey(pixels) - blurred(grey(pixels), 5).astype(float)),
    "deep shadows": lambda pixels: 255 * (pixels / 255) ** 5 * 2,
    "oil paint": lambda pixels: cv2.medianBlur(pixels // 48 * 48, 9),
    "tiny and sharpened": lambda pixels: 4.0 * (soft := blurred(pixelated(pixels, 7), 3)) - 3.0 * blurred(soft, 3),
    "wire mesh": lambda pixels: (
        pixels * (1 - 0.6 * (((_ROWS + _COLUMNS) % 17 < 2) | ((_ROWS - _COLUMNS) % 17 < 2)))[..., None]
    ),
    "reflection": lambda pixels: 0.55 * pixels + 0.45 * pixels[::-1],
    "one eye covered": lambda pixels: covered(pixels, (85, 90, 122, 135), 200),
}
