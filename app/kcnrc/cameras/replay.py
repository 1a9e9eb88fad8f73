"""What a door would do with a recording. It records, unlocks and learns nothing."""

import math

from kcnrc.cameras.streams import Recording, VideoError
from kcnrc.cameras.visits import Visits
from kcnrc.doors.attempts import Attempts
from kcnrc.doors.outcomes import Outcome
from kcnrc.doors.recognition import Recogniser
from kcnrc.doors.sources import Trial
from kcnrc.errors import InvalidInput
from kcnrc.schemas.cameras import Replay, ReplayedVisit


def replay(recogniser: Recogniser, attempts: Attempts, source: Trial, video: bytes) -> Replay:
    found: list[ReplayedVisit] = []

    def note(outcome: Outcome, seconds: float) -> bool:
        event, person, liveness = outcome.event, outcome.person, outcome.recognition.liveness
        found.append(
            ReplayedVisit(
                seconds=round(seconds, 2),
                decision=outcome.verdict.decision,
                reason=outcome.verdict.reason,
                person_id=person.id if person else None,
                score=event.score,
                threshold=event.threshold,
                liveness=liveness.result if liveness else None,
            )
        )
        return True

    visits, seconds = Visits(recogniser, attempts, note), None
    try:
        with Recording(video) as recording:
            while True:
                report, pixels = recording.frame_from(0 if seconds is None else seconds + visits.pause_s - 0.001)
                if pixels is None:
                    break
                visits.see(source, pixels, seconds := report.time)
        if seconds is None:
            raise VideoError("It has no frames.")
    except VideoError as error:
        raise InvalidInput("unreadable_video", f"The recording cannot be used. {error.detail}") from None
    visits.pass_time(math.inf)
    return Replay(seconds=round(seconds, 2), visits=sorted(found, key=lambda visit: visit.seconds))
