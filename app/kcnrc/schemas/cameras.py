"""A door's camera."""

from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from kcnrc.schemas.addresses import device_address, without_credentials
from kcnrc.schemas.common import Input
from kcnrc.schemas.reasons import Decision, Reason

CameraState = Literal["connecting", "live", "frozen", "down"]
_SCHEMES = ("rtsp", "rtsps", "http", "https")


def _within_frame(zone: list[float]) -> list[float]:
    left, top, width, height = zone
    if min(width, height) < 0.05 or max(left + width, top + height) > 1.0001:
        raise ValueError("must be x, y, width and height as shares of the frame, within it and at least 0.05 across")
    return zone


Zone = Annotated[
    list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=4, max_length=4), AfterValidator(_within_frame)
]


class ShownCamera(BaseModel):
    url: str = Field(description="Only its scheme, host and port. Empty if the stored address is damaged.")
    verify_tls: bool = True


class Camera(Input):
    url: Annotated[str, Field(max_length=2000), AfterValidator(partial(device_address, schemes=_SCHEMES))] = Field(
        description="RTSP, or HTTP(S) that gives MJPEG or one JPEG a request.",
        examples=["rtsp://user:password@127.0.0.1:8554/stream2"],
        repr=False,
    )
    verify_tls: bool = Field(default=True, description="False accepts a self-signed certificate.")

    def shown(self) -> ShownCamera:
        return ShownCamera(url=without_credentials(self.url), verify_tls=self.verify_tls)


class CameraStatus(BaseModel):
    state: CameraState
    detail: str | None = Field(default=None, description="What is wrong, in words.")
    size: list[int] | None = Field(default=None, description="Width and height of the frames that are judged.")
    frames_per_second: float | None = None


class Preview(BaseModel):
    jpeg_base64: str = Field(description="The newest frame, with the zone, the faces and the advice drawn on it.")
    faces: list[list[int]] = Field(description="x, y, width and height of each, the largest first.")
    advice: list[str] = Field(description="Empty if the largest face is fit to judge.")


class ReplayedVisit(BaseModel):
    seconds: float = Field(description="Into the recording.")
    decision: Decision
    reason: Reason | None
    person_id: str | None
    score: float | None
    threshold: float | None
    liveness: Literal["live", "spoof"] | None


class Replay(BaseModel):
    seconds: float
    visits: list[ReplayedVisit]
