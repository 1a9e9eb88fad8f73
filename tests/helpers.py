import io
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

pillow_heif.register_heif_opener()


def opened(photo):
    with Image.open(photo if isinstance(photo, Path) else io.BytesIO(photo)) as image:
        return image.convert("RGB")


def saved(image, format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def face(person, photo=0):
    """A vector close to that person's others, and unrelated to anyone else's."""
    own = np.random.default_rng([person]).standard_normal(128)
    return own + 0.4 * np.random.default_rng([person, photo, 1]).standard_normal(128)


def assert_problem(response, status, code=None, naming=""):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert code in (None, problem["code"]), problem
    assert naming in problem["detail"]


def camera_frame(*photos):
    """A 640x480 frame with an ORL photo in the middle, and a smaller second one in a corner."""
    frame = Image.new("RGB", (640, 480), (45, 45, 45))
    for photo, size, place in zip(photos, ((276, 336), (138, 168)), ((182, 72), (10, 10)), strict=False):
        if photo:
            frame.paste(opened(photo).resize(size, Image.Resampling.LANCZOS), place)
    return frame
