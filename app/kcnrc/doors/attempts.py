"""The one path of an attempt, however it arrives: recognise, authorise, record. `replies` then presents it."""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import numpy as np
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from kcnrc.auth.callers import Caller, confirm
from kcnrc.calibration.door_model import DoorModel
from kcnrc.calibration.gallery_state import GalleryState, recipe_of, settings_of
from kcnrc.calibration.verdicts import Verdict
from kcnrc.doors import management, snapshots
from kcnrc.doors.access import rules_of
from kcnrc.doors.learning import learn
from kcnrc.doors.liveness import Liveness, LivenessCheck, applies_to, is_enforced
from kcnrc.doors.memory import DoorMemory
from kcnrc.doors.recording import Recorder, check_rate
from kcnrc.doors.rules import Rules, authorise
from kcnrc.doors.unlocking import Unlocker
from kcnrc.errors import KcnrcError
from kcnrc.gallery.features import Features
from kcnrc.gallery.live import GalleryChanged, retrying
from kcnrc.gallery.models import Models
from kcnrc.gallery.probes import Reading, Upload, check_length
from kcnrc.gallery.workers import Needs
from kcnrc.plumbing.arrays import Floats
from kcnrc.schemas.galleries import GallerySettings
from kcnrc.store import people
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.people import PersonRow
from kcnrc.store.tables import now

T = TypeVar("T")
_CANDIDATES = 5
_NOT_ENROLLED = 0  # No person has this row id.


@dataclass(frozen=True)
class AtCamera:
    """An attempt that the door's own camera saw. It needs no key."""

    gallery: GalleryRow
    door: DoorRow
    key: None = None


Source = Caller | AtCamera


@dataclass(frozen=True)
class EarlierLooks:
    """What a camera's earlier looks at a face have used up, so that staying longer gains nothing."""

    budget_share: float = 1.0  # Of the false-accept budget, for this look.
    liveness_scores: Sequence[float] = ()


_NO_LOOKS = EarlierLooks()


@dataclass(frozen=True)
class Outcome:
    source: Source
    event: EventRow
    verdict: Verdict
    people: dict[int, PersonRow]  # The best candidates, and whoever was recognised.
    frame: Reading  # The one to show.
    state: GalleryState
    features: str
    liveness: Liveness | None
    door_model: DoorModel | None = None  # None for a comparison of two images, which concerns no enrolled person.


def recognise(
    frames: list[Reading], state: GalleryState, model: DoorModel, settings: GallerySettings, claimed: int | None = None
) -> Verdict:
    if not (vectors := [frame.vector for frame in frames if frame.vector is not None]):
        complaint, threshold = _best(frames).complaint, model.threshold(state, settings, verify=claimed is not None)
        return Verdict("no_face" if complaint == "no_face" else "low_quality", complaint, threshold=threshold.value)
    if state.matcher:
        check_length(vectors[0], len(state.matcher.space.centre))
    return model.judge(state, settings, np.array(vectors), claimed)


@dataclass(frozen=True)
class Attempts:
    store: Store
    features: Features
    models: Models
    recorder: Recorder
    memory: DoorMemory
    liveness: LivenessCheck
    unlocker: Unlocker

    def judge_upload(self, caller: Caller, upload: Upload, claimed_id: str | None = None) -> Outcome:
        """Identifies, or with `claimed_id` verifies."""

        def work(caller: Caller) -> Outcome:
            gallery, door = caller.gallery, caller.door
            needs = Needs(
                liveness=applies_to(gallery) and not (door and door.liveness == "off"),
                crop=bool(door and door.snapshot_days) or settings_of(gallery).learn,
            )
            return self.decide(caller, self.features.read_frames(gallery, upload, caller.rotation, needs), claimed_id)

        return self.attempting(caller, work)

    def attempting(self, caller: Caller, work: Callable[[Caller], T]) -> T:
        """Runs the reading and deciding of an attempt, and again if the gallery's features change meanwhile."""
        if door := _real_door(caller):
            check_rate(door)
        return retrying(self.store.database, caller, work)

    def decide(
        self, caller: Caller, frames: list[Reading], claimed_id: str | None = None, named_already: Container[int] = ()
    ) -> Outcome:
        """`named_already` are the people whom other faces in the same picture have matched."""
        caller, claimed = self._afresh(caller, claimed_id)
        return self.commit(self.weigh(caller, frames, claimed, named_already))

    def weigh(
        self,
        source: Source,
        frames: list[Reading],
        claimed: int | None = None,
        named_already: Container[int] = (),
        earlier: EarlierLooks = _NO_LOOKS,
    ) -> Outcome:
        """Recognises and authorises. Nothing follows from it until it is committed."""
        self.models.fit_process.note_attempt()
        state, settings = self.models.live(source.gallery).ready(source.gallery), settings_of(source.gallery)
        if earlier.budget_share < 1:
            settings = settings.model_copy(
                update={"false_accept_rate": settings.false_accept_rate * earlier.budget_share}
            )
        model = self.memory.model(source.gallery, source.door, state)
        frames = self.judgeable(source, frames)
        verdict = recognise(frames, state, model, settings, claimed)
        if verdict.person and verdict.person in named_already:
            verdict = replace(verdict, decision="ambiguous", reason="too_close", person=None)
        # People are read for each attempt, so a suspension needs no notice to hold.
        wanted = {*islice(verdict.ranking, 0 if _real_door(source) else _CANDIDATES), *filter(None, [verdict.person])}
        with self.store.database.read() as connection:
            known = people.by_row_ids(connection, self.store.cipher, wanted)
            rules = _rules(connection, source)
        if verdict.person and verdict.person not in known:
            raise GalleryChanged
        event = EventRow("identify", person=verdict.person)
        if claimed is not None:
            other = model.someone_else(state, settings, verdict, claimed)
            face = "claimed_person" if verdict.person else "other_person" if other else "not_recognised"
            detail = {"face": face} if verdict.ranking else None
            event = EventRow("verify", person=claimed or None, other_person=other, detail=detail)
        outcome = self._conclude(source, event, verdict, known, rules, frames, state, earlier)
        return replace(outcome, door_model=model)

    def commit(self, outcome: Outcome) -> Outcome:
        """Records, then unlocks, then learns."""
        source, door = outcome.source, _real_door(outcome.source)
        self.recorder.record(outcome.event, door)
        if door:
            self.unlocker.act_on(door, outcome.event, outcome.people.get(outcome.verdict.person or _NOT_ENROLLED))
            with suppress(KcnrcError, IntegrityError):  # The attempt is recorded, so it must be answered.
                snapshots.keep(self.store, source.gallery, door, outcome.event, outcome.frame)
        if outcome.door_model and source.door == door:  # A trial teaches nothing.
            with suppress(KcnrcError, IntegrityError):
                self._learn(outcome.door_model, outcome)
        return outcome

    def compare(self, caller: Caller, known_face: Floats, frame: Reading) -> Outcome:
        """Judges the frame against a gallery of that face alone, under the caller's gallery's budget."""
        caller, _ = self._afresh(caller)
        recipe = recipe_of(caller.gallery)
        prior = self.models.prior(self.features.version(caller.gallery), recipe)
        state = GalleryState.fitted(known_face[None], np.ones(1, np.int64), recipe, prior)
        frames = self.judgeable(caller, [frame])
        verdict = recognise(frames, state, DoorModel(), settings_of(caller.gallery))
        verdict = replace(verdict, person=None, ranking={})
        with self.store.database.read() as connection:
            rules = _rules(connection, caller)
        return self.commit(self._conclude(caller, EventRow("compare"), verdict, {}, rules, frames, state))

    def _learn(self, model: DoorModel, outcome: Outcome) -> None:
        caller, settings = outcome.source, settings_of(outcome.source.gallery)
        verdict, state, vector = outcome.verdict, outcome.state, outcome.frame.vector
        if vector is None or state.matcher is None:
            return
        if caller.door and verdict.person and outcome.liveness:
            self.liveness.learn(caller.door, verdict.person, outcome.liveness)
        if verdict.decision == "not_live":
            return
        if model.is_stranger(state, settings, verdict):
            model.note_stranger(state.matcher, vector)
        elif verdict.person and (threshold := model.sure_threshold(state, settings, verdict)):
            if settings.threshold is None:
                self.memory.remember(caller.gallery, caller.door, verdict.person, vector)
            if settings.learn and verdict.decision == "match" and not _is_spoof(outcome.liveness):
                learn(self.store, caller.gallery, state, outcome.event, outcome.frame, threshold)

    def judgeable(self, caller: Source, frames: list[Reading]) -> list[Reading]:
        return self.liveness.judgeable(frames) if is_enforced(caller.gallery, caller.door) else frames

    def _afresh(self, caller: Caller, claimed_id: str | None = None) -> tuple[Caller, int | None]:
        """Reads the key, door and gallery again after an upload that may have taken long, and finds the claim."""
        with self.store.database.read() as connection:
            key, door, gallery = confirm(connection, caller.key, caller.gallery.id)
            if caller.door and not door:
                door = management.existing(connection, key, caller.door.id)
            holder = claimed_id and people.find(connection, self.store.cipher, caller.gallery.row_id, claimed_id)
        if gallery is None or not self.features.are_alike(gallery, caller.gallery):
            raise GalleryChanged
        caller = Caller(key, gallery, door)
        if door := _real_door(caller):
            check_rate(door)
        return caller, None if claimed_id is None else holder.row_id if holder else _NOT_ENROLLED

    def _conclude(
        self,
        caller: Source,
        event: EventRow,
        verdict: Verdict,
        known: dict[int, PersonRow],
        rules: Rules,
        frames: list[Reading],
        state: GalleryState,
        earlier: EarlierLooks = _NO_LOOKS,
    ) -> Outcome:
        door, key = caller.door, caller.key
        denial = authorise(known.get(verdict.person or _NOT_ENROLLED), rules, now())
        liveness = self.liveness.judge(caller.gallery, door, frames, verdict, earlier.liveness_scores)
        # A spoof gets the same answer whoever it shows, so that it tells nothing of who is enrolled.
        if _is_spoof(liveness) and is_enforced(caller.gallery, door) and not rules.lockdown:
            verdict = replace(verdict, decision="not_live", reason="spoof")
        elif denial and verdict.decision != "no_face":
            verdict = replace(verdict, decision="denied", reason=denial)
        detail = (event.detail or {}) | ({"trial": True} if door and not _real_door(caller) else {})
        if liveness:
            detail |= {"liveness": liveness.result, "liveness_score": round(liveness.score, 2)}
        event = replace(
            event,
            gallery=caller.gallery.id,
            key_id=key.id if key else None,
            door=door.id if door else None,
            decision=verdict.decision,
            reason=verdict.reason,
            score=rounded(verdict.score),
            threshold=rounded(verdict.threshold),
            model_version=state.model.version,
            detail=detail or None,
        )
        features = self.features.name(caller.gallery)
        return Outcome(caller, event, verdict, known, _best(frames), state, features, liveness)


def rounded(score: float | None) -> float | None:
    return None if score is None else round(max(score, 0.0), 5)


def _rules(connection: Connection, source: Source) -> Rules:
    if source.door:
        return rules_of(connection, source.door)
    return Rules(source.key.allowed_groups if source.key else [])


def _is_spoof(liveness: Liveness | None) -> bool:
    return liveness is not None and liveness.result == "spoof"


def _real_door(caller: Source) -> DoorRow | None:
    """None for a look-up, and for an admin's trial of a door."""
    return caller.door if caller.key is None or caller.key.role == "door" else None


def _best(frames: list[Reading]) -> Reading:
    return max(frames, key=lambda frame: (frame.vector is not None, frame.sighting is not None))
