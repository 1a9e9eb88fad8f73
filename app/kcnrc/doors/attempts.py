"""The one path of an attempt, however it arrives: recognise, authorise and record in one write, unlock, learn."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy.exc import IntegrityError

from kcnrc.auth.callers import Caller
from kcnrc.calibration.gallery_state import settings_of
from kcnrc.doors import snapshots
from kcnrc.doors.learning import Learner
from kcnrc.doors.liveness import applies_to
from kcnrc.doors.outcomes import Outcome, authorised
from kcnrc.doors.recognition import NOT_ENROLLED, Recogniser, Recognition
from kcnrc.doors.recording import Recorder
from kcnrc.doors.sources import Attempt, source_of
from kcnrc.doors.unlocking import Unlocker
from kcnrc.errors import KcnrcError, TooOften
from kcnrc.gallery.features import Features
from kcnrc.gallery.live import retrying
from kcnrc.gallery.probes import Upload
from kcnrc.gallery.reading import Needs
from kcnrc.store import people
from kcnrc.store.encrypted import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempts:
    _store: Store
    _features: Features
    _recogniser: Recogniser
    _recorder: Recorder
    _unlocker: Unlocker
    _learner: Learner

    def identify(self, caller: Caller, upload: Upload, claimed_id: str | None = None) -> Outcome:
        """With `claimed_id`, it verifies."""

        def work(caller: Caller) -> Outcome:
            frames = self._features.read_frames(caller.gallery, upload, caller.rotation, _needs(caller))
            return self.decide(self._recogniser.recognise(source_of(caller), frames, self.claim(caller, claimed_id)))

        return self.attempting(caller, work)

    def decide(self, recognition: Recognition) -> Outcome:
        """Changes are writes too, so each comes wholly before the decision, which obeys it, or after its event."""
        with self._recorder.transaction(recognition.verdict) as connection:
            outcome = authorised(connection, self._store.cipher, recognition)
            recorded = self._recorder.record(connection, outcome)
        if recorded.has_event:
            self._act_on(outcome)
        if seconds := recorded.retry_after:
            detail = f"This door has failed too often, so it answers only clear matches; try again in {seconds} s."
            raise TooOften("too_many_attempts", detail, retry_after=seconds)
        return outcome

    def foresee(self, recognition: Recognition) -> Outcome:
        """What `decide` would, for a camera that may look again. Nothing follows from it."""
        with self._store.database.read() as connection:
            return authorised(connection, self._store.cipher, recognition)

    def refuse(self, foreseen: Outcome) -> None:
        """Records the refusal that a visit has ended in."""
        assert foreseen.verdict.decision != "match"
        with self._recorder.transaction(foreseen.verdict) as connection:
            recorded = self._recorder.record(connection, foreseen)
        if recorded.has_event:
            self._act_on(foreseen)

    def attempting[T](self, caller: Caller, work: Callable[[Caller], T]) -> T:
        """Runs the reading and deciding of a request, and again if what they rest on changes meanwhile."""
        return retrying(self._store.database, caller, work)

    def claim(self, caller: Caller, person_id: str | None) -> int | None:
        """The row id of the person whom a verify names."""
        if person_id is None:
            return None
        with self._store.database.read() as connection:
            person = people.find(connection, self._store.cipher, caller.gallery.row_id, person_id)
        return person.row_id if person else NOT_ENROLLED

    def _act_on(self, outcome: Outcome) -> None:
        self._recorder.count(outcome)
        if isinstance(source := outcome.recognition.source, Attempt):
            self._unlocker.act_on(source, outcome.event, outcome.person)
            _logging_errors("Its snapshot", snapshots.keep, self._store, source, outcome)
        _logging_errors("What it teaches", self._learner.learn, outcome)


def _needs(caller: Caller) -> Needs:
    gallery, door = caller.gallery, caller.door
    return Needs(
        liveness=applies_to(gallery) and not (door and door.liveness == "off"),
        crop=bool(door and door.snapshot_days) or settings_of(gallery).learn,
    )


def _logging_errors(what: str, work: Callable[..., None], *arguments: object) -> None:
    """The attempt is recorded by now, so it must be answered."""
    try:
        work(*arguments)
    except (KcnrcError, IntegrityError) as error:
        cause = error.detail if isinstance(error, KcnrcError) else "Its person or door has been deleted."
        log.warning("An attempt is recorded. %s is not stored: %s", what, cause)
    except Exception:
        log.exception("An attempt is recorded. %s is not stored.", what)
