"""Image bytes to upright RGB pixels, decoded no larger than needed."""

import io
import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from kcnrc import limits
from kcnrc.errors import InvalidInput, KcnrcError, TooLarge
from kcnrc.plumbing.arrays import Pixels
from kcnrc.vision.frame import Frame

_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "BMP", "TIFF", "GIF", "PPM")
_FORMAT_NAMES = "JPEG, PNG, WebP, HEIC, AVIF, BMP, TIFF, GIF or PGM"
# EXIF orientation -> (mirror first, then quarter turns clockwise).
_ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 3), 6: (0, 1), 7: (1, 1), 8: (0, 3)}
_FIRST_LOOK_PX = 640
LARGEST_PX = 4096
_HEAVY_PIXELS = 3_000_000
# These bound memory, however many workers there are: a decoder holds up to 450 MB, and its result up to 50.
_one_heavy_decode = threading.Lock()
_heavy_pictures_held = threading.BoundedSemaphore(3)
_JPEG_END = b"\xff\xd9"


@cache
def _set_up_pillow() -> None:
    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    ImageFile.MAXBLOCK = 2 * 2**20  # A frame then reaches NumPy in one piece.
    Image.MAX_IMAGE_PIXELS = limits.JPEG_PIXELS


class Picture(Frame):
    """An uploaded image. Coordinates everywhere refer to the upright picture at its full size."""

    def __init__(self, data: bytes, *, label: str = "image", rotation_degrees: int = 0) -> None:
        """Checks the header only. `label` names the field in errors; the rotation is clockwise."""
        self.data = data
        self._label = label
        self._extra_turns = rotation_degrees // 90
        self._pixels: Pixels | None = None
        self._exhausted = False
        self._while_decoded: ExitStack | None = None
        self.size = (0, 0)  # Width and height; known after the first decode, as PNG may put EXIF last.
        with self._opened() as image:
            self._scalable = _is_single_scan_jpeg(image, data)
            from_phones = image.format in ("JPEG", "MPO", "HEIF", "PNG")
            most = limits.JPEG_PIXELS if self._scalable else limits.PHONE_PIXELS if from_phones else limits.OTHER_PIXELS
            if image.width * image.height > most:
                raise self._too_many_pixels(most)
            self.is_heavy = image.width * image.height > _HEAVY_PIXELS

    def turned(self, degrees: int) -> Picture:
        return Picture(self.data, label=self._label, rotation_degrees=90 * self._extra_turns + degrees)

    @contextmanager
    def decoded(self) -> Iterator[None]:
        """Counts the picture's pixels against the process's memory, and frees them at the end."""
        with ExitStack() as self._while_decoded:
            try:
                yield
            finally:
                self._pixels, self._while_decoded = None, None

    def pixels(self, long_side_px: float = _FIRST_LOOK_PX) -> tuple[Pixels, float]:
        if self._pixels is None or (max(self._pixels.shape[:2]) < long_side_px and not self._exhausted):
            self._pixels = self._decode_whole(max(long_side_px, _FIRST_LOOK_PX))
        return self._pixels, max(self._pixels.shape[:2]) / max(self.size)

    def _decode_whole(self, long_side_px: float) -> Pixels:
        """Decodes, and accepts a JPEG that lacks only its end marker: no pixel then depends on what is appended."""
        try:
            return self._decode(long_side_px)
        except InvalidInput:
            as_sent = self.data
            if not as_sent.startswith(b"\xff\xd8") or as_sent.endswith(_JPEG_END):
                raise
            self.data = as_sent.removesuffix(b"\xff") + b"\xaa" * 64 + _JPEG_END
            padded = self._decode(long_side_px)
            self.data = as_sent.removesuffix(b"\xff") + _JPEG_END
            if not np.array_equal(padded, self._decode(long_side_px)):
                raise
            return padded

    def _decode(self, long_side_px: float) -> Pixels:
        with self._opened() as image:
            full_side = max(image.size)
            wanted = min(long_side_px, LARGEST_PX) / full_side
            stored_size = image.size
            image.draft(None, (max(1, int(image.width * wanted)), max(1, int(image.height * wanted))))
            drafted = max(image.size) < full_side
            heavy = math.prod(image.size if self._scalable else stored_size) > _HEAVY_PIXELS
            if heavy and self._while_decoded:
                self._while_decoded.enter_context(_heavy_pictures_held)
                self._while_decoded = None  # One place is enough for all its decodes.
            with _one_heavy_decode if heavy else nullcontext():
                image.load()
                # Loading may itself turn the image and drop the tag, so read both afterwards.
                orientation = _orientation(image)
                stored_size = stored_size if drafted else image.size
                pixels = _rgb(image, shrink=-(-max(image.size) // LARGEST_PX))
                image.close()  # Before the next decode begins.
        self._exhausted = not drafted or long_side_px >= LARGEST_PX
        mirror, turns = _ORIENTATIONS.get(orientation, (0, 0))
        turns += self._extra_turns
        self.size = stored_size[::-1] if turns % 2 else stored_size
        return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, -turns))

    @contextmanager
    def _opened(self) -> Iterator[ImageFile.ImageFile]:
        _set_up_pillow()
        if not self.data:
            raise InvalidInput("empty_image", f"{self._label} is empty; send the image file's bytes.")
        try:
            with Image.open(io.BytesIO(self.data), formats=_FORMATS) as image:
                yield image
        except KcnrcError, MemoryError:
            raise
        except Image.DecompressionBombError, Image.DecompressionBombWarning:
            raise self._too_many_pixels(limits.OTHER_PIXELS) from None
        except UnidentifiedImageError:
            detail = f"{self._label} is not an image that can be read; send a whole {_FORMAT_NAMES} file."
            raise InvalidInput("unreadable_image", detail) from None
        except Exception:  # Pillow's decoders raise many kinds of error for damaged files.
            detail = f"{self._label} is damaged or cut short; send the whole file again."
            raise InvalidInput("unreadable_image", detail) from None

    def _too_many_pixels(self, most: int) -> TooLarge:
        detail = f"{self._label} has too many pixels; scale it to at most {most // 10**6} megapixels."
        return TooLarge("too_many_pixels", detail)


def _is_single_scan_jpeg(image: ImageFile.ImageFile, data: bytes) -> bool:
    """Whether it can be decoded without holding all its pixels. Pillow has just read the first scan's header."""
    if image.format not in ("JPEG", "MPO") or image.info.get("progressive") or image.fp is None:
        return False
    return data.startswith(b"\xff\xda", image.fp.tell() - 8 - 2 * len(image.getbands()))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Junk in the tags fails in many ways, and leaves the picture intact.
        return 1


def _rgb(image: Image.Image, shrink: int) -> Pixels:
    if shrink > 1:
        size = (max(1, image.width // shrink), max(1, image.height // shrink))
        image = image.resize(size, Image.Resampling.BOX if image.mode == "RGB" else Image.Resampling.NEAREST)
    if image.mode.startswith(("I", "F")):
        # Pillow would clip deep grey to 255, and cameras fill anything from 10 to 16 of its bits.
        levels = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0).clip(min=0)
        white = max(float(cv2.medianBlur(levels, 3).max()), 1e-6)  # A hot pixel must not darken the rest.
        image = Image.fromarray((levels / white * 255).clip(max=255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
