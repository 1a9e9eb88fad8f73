"""A camera's frame for its installer: with the zone, the faces, and what to change."""

import base64

import cv2
import numpy as np

from kcnrc.cameras.streams import LiveStream
from kcnrc.cameras.view import faces_at_door, is_in_zone, pipeline_for_video, upright, zone_px
from kcnrc.doors.devices import camera_of
from kcnrc.doors.recognition import Recogniser
from kcnrc.doors.sources import Trial
from kcnrc.errors import Conflict
from kcnrc.gallery.probes import read_for_door
from kcnrc.plumbing.arrays import Floats, Pixels
from kcnrc.schemas.cameras import Preview
from kcnrc.schemas.reasons import ADVICE
from kcnrc.store.cipher import Cipher
from kcnrc.vision.frame import Frame
from kcnrc.vision.pipeline import Pipeline, Sighting

_COMFORTABLE_EYES_PX = 25
_GLARE_LEVEL, _GLARE_SHARE, _SHADED_LEVEL = 235, 0.15, 90
_BLUE, _GREEN, _ORANGE = (255, 160, 0), (0, 200, 0), (0, 140, 255)  # BGR.


def preview(recogniser: Recogniser, cipher: Cipher, source: Trial, pixels: Pixels | None) -> Preview:
    """Without `pixels`, as at a replica that does not watch the camera, it connects for one frame."""
    door, pipeline = source.door, pipeline_for_video(recogniser.features, source.gallery)
    if (camera := camera_of(cipher, door)) is None:
        raise Conflict("no_camera", "This door has no camera; give it one with `kcnrc doors change ID --camera URL`.")
    if pixels is None:
        with LiveStream(camera) as stream:
            while pixels is None:
                pixels = stream.newest(only_if_moved=False)[1]
    frame = upright(pixels, door)
    judged, zone = faces_at_door(frame, door, pipeline), zone_px(frame, door)
    shown = judged or pipeline.look_at_all(frame, most=8)
    if judged:
        advice = _advice_on(judged[0], frame, recogniser, source, pipeline)
    elif any(is_in_zone(one.face.in_picture, zone) for one in shown):
        advice = ["The face is too small. Move the camera nearer, zoom in, or lower the door's `min_face`."]
    else:
        advice = ["The face is outside the zone." if shown else "No face is in view. Stand where people will wait."]

    canvas = cv2.cvtColor(frame.pixels()[0], cv2.COLOR_RGB2BGR)
    _outline(canvas, zone, _BLUE)
    for one in shown:
        _outline(canvas, one.face.in_picture.box, _ORANGE if advice else _GREEN)
    scale, font = frame.size[0] / 1400, cv2.FONT_HERSHEY_SIMPLEX
    for row, line in enumerate(advice, 1):
        for colour, thickness in (((0, 0, 0), 4), ((255, 255, 255), 1)):
            cv2.putText(canvas, line, (8, round(row * 40 * scale)), font, scale * 0.8, colour, thickness, cv2.LINE_AA)
    jpeg = base64.b64encode(cv2.imencode(".jpg", canvas)[1].tobytes()).decode()
    return Preview(jpeg_base64=jpeg, faces=[one.box() for one in shown], advice=advice)


def _advice_on(
    sighting: Sighting, frame: Frame, recogniser: Recogniser, source: Trial, pipeline: Pipeline
) -> list[str]:
    (reading,), quality = recogniser.judgeable(source, [read_for_door(sighting, pipeline)]), sighting.face.quality()
    advice = [ADVICE[reading.complaint]] if reading.complaint else []
    if quality.eye_distance_px < _COMFORTABLE_EYES_PX:
        advice.append("The face is too small to be recognised well. Move the camera nearer, or zoom in.")
    glare = (cv2.cvtColor(frame.pixels()[0], cv2.COLOR_RGB2GRAY) > _GLARE_LEVEL).mean()
    if glare > _GLARE_SHARE and quality.brightness < _SHADED_LEVEL:
        advice.append("The face is backlit. Aim away from windows, light the face, or turn on the camera's WDR.")
    return advice


def _outline(canvas: cv2.typing.MatLike, box: Floats, colour: tuple[int, int, int]) -> None:
    cv2.rectangle(canvas, np.round(box).astype(int).tolist(), colour, 2)
