"""Error rates of the liveness check, as ISO/IEC 30107-3 defines them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kcnrc.calibration.liveness import SHIPPED_THRESHOLD
from kcnrc.errors import InvalidInput, TooLarge
from kcnrc.evaluation.faceset import in_parallel
from kcnrc.evaluation.rates import confidence_interval
from kcnrc.plumbing.arrays import Floats
from kcnrc.plumbing.folders import is_photo
from kcnrc.vision.decode import Picture
from kcnrc.vision.liveness import LivenessNetworks
from kcnrc.vision.pipeline import Pipeline


def frames_in(folder: Path) -> list[Path]:
    if frames := sorted(filter(is_photo, folder.rglob("*"))):
        return frames
    raise InvalidInput("bad_folder", f"{folder} holds no photos.")


def scores(frames: Sequence[Path], pipeline: Pipeline, networks: LivenessNetworks) -> Floats:
    """-inf for a frame that cannot be judged, as it never passes."""

    def score(frame: Path) -> float:
        try:
            sighting = pipeline.look(Picture(frame.read_bytes()))
        except InvalidInput, TooLarge:
            return -np.inf
        found = sighting and sighting.face.surroundings
        return networks(found) if found and not found.complaint() else -np.inf

    return np.array(in_parallel(score, frames, "Judging"))


def report(live: Floats, attacks: dict[str, Floats], threshold: float = SHIPPED_THRESHOLD) -> list[str]:
    """APCER is for each kind of attack, and the worst one counts."""

    def line(title: str, found: Floats, errors: int) -> str:
        low, high = confidence_interval(errors / len(found), len(found))
        counts = f"{errors} of {len(found)}; {np.isinf(found).sum()} could not be judged"
        return f"{title}: {errors / len(found):.2%} (95% interval {low:.2%} to {high:.2%}; {counts})"

    lines = [
        f"At the liveness threshold {threshold:g}:",
        line("BPCER, live frames refused", live, int((live < threshold).sum())),
    ]
    lines += [line(f"APCER, {kind} passed", found, int((found >= threshold).sum())) for kind, found in attacks.items()]
    if len(attacks) > 1:
        lines.append(f"APCER, the worst kind: {max(np.mean(found >= threshold) for found in attacks.values()):.2%}")
    return lines
