"""A picture that is pixels already, such as a camera's frame."""

from contextlib import AbstractContextManager, nullcontext

from kcnrc.plumbing.arrays import Pixels


class Frame:
    def __init__(self, upright_rgb: Pixels) -> None:
        self._whole = upright_rgb
        self.size: tuple[int, int] = upright_rgb.shape[1], upright_rgb.shape[0]  # Width and height.

    def decoded(self) -> AbstractContextManager[None]:
        return nullcontext()

    def pixels(self, long_side_px: float = 0) -> tuple[Pixels, float]:
        """RGB pixels with at least that long side if the picture has it, and their scale against `size`."""
        return self._whole, 1.0
