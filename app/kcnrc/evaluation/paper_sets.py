"""ORL, AR and Extended Yale B, as their makers name the files, and the paper's protocol for each."""

import re
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from kcnrc.errors import InvalidInput
from kcnrc.plumbing.arrays import Ints, Pixels
from kcnrc.plumbing.folders import is_photo
from kcnrc.vision.decode import Picture

_MOST_PIXELS = 10_400  # ORL's size. PCA keeps nothing of finer detail.


def _orl_person(path: Path) -> str | None:
    return path.parent.name if re.fullmatch(r"s\d+", path.parent.name) else None


def _ar_person(path: Path) -> str | None:
    found = re.fullmatch(r"([mw]-\d+)-(\d+)", path.stem.lower())
    # 8 to 13 and 21 to 26 have sunglasses or scarves; w-027-14 is corrupt as distributed.
    unoccluded = found and int(found[2]) in (*range(1, 8), *range(14, 21)) and path.stem.lower() != "w-027-14"
    return found[1] if found and unoccluded else None


def _yale_person(path: Path) -> str | None:
    found = re.fullmatch(r"(yaleB\d+)_P00A.+", path.stem)  # Which leaves out P00_Ambient.
    return found[1] if found else None


@dataclass(frozen=True)
class Protocol:
    title: str
    person_of: Callable[[Path], str | None]
    example: str
    training_faces: int
    dimensions: tuple[int, ...]  # The last is the one of the paper's table.


PROTOCOLS = {
    "orl": Protocol("ORL", _orl_person, "s1/1.pgm", 5, (10, 20, 40, 60, 80)),
    "ar": Protocol("AR", _ar_person, "M-001-01.bmp (the cropped set)", 7, (30, 54, 120, 200, 300)),
    "yaleb": Protocol("Extended Yale B", _yale_person, "yaleB01_P00A+000E+00.pgm", 32, (30, 84, 150, 300, 500)),
}


def load(protocol: Protocol, folder: Path) -> tuple[Pixels, Ints]:
    """Grey images of one size, and their people numbered from 0."""
    images, people = [], []
    for path in sorted(folder.rglob("*")):
        if is_photo(path) and (person := protocol.person_of(path)):
            try:
                pixels, _ = Picture(path.read_bytes(), label=str(path)).pixels()
            except InvalidInput as error:
                print(f"Left out: {error}", file=sys.stderr)
                continue
            images.append(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
            people.append(person)
    counts = Counter(people)
    if len(counts) < 2 or min(counts.values()) <= protocol.training_faces:
        raise InvalidInput(
            "bad_folder",
            f"{folder} does not hold {protocol.title}: it needs files like {protocol.example}, "
            f"of two people or more, with over {protocol.training_faces} each.",
        )
    height, width = Counter(image.shape for image in images).most_common(1)[0][0]
    scale = min(1, (_MOST_PIXELS / (height * width)) ** 0.5)
    size = (round(width * scale), round(height * scale))
    resized = [cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images]
    return np.array(resized), np.unique(people, return_inverse=True)[1]
