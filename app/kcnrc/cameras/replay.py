"""What a door would do with a recording. It records, unlocks and learns nothing."""

import math

from kcnrc.cameras.streams import Recording, VideoError
from kcnrc.cameras.visits import Visits
from kcnrc.doors.attempts import AtCamera, Attempts, Outcome
from kcnrc.errors import InvalidInput
from kcnrc.schemas.cameras import Replay, ReplayedVisit


def replay(attempts: Attempts, source: AtCamera, video: bytes) -> Replay:
    found: list[ReplayedVisit] = []

    def note(outcome: Outcome, seconds: float) -> bool:
        event, person = outcome.event, outcome.people.get(outcome.event.person or 0)
        found.append(
            ReplayedVisit(
                seconds=round(seconds, 2),
                decision=outcome.verdict.decision,
                reason=outcome.verdict.reason,
                person_id=person.id if person else None,
                score=event.score,
                threshold=event.threshold,
                liveness=outcome.liveness.result if outcome.liveness else None,
            )
        )
        return True

    visits, seconds = Visits(attempts, note), None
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
