"""What the answer to an attempt shows to each role."""

from kcnrc.doors.outcomes import Outcome, rounded
from kcnrc.schemas.decisions import Answer, Candidate, FoundFace, MatchedPerson, ModelUsed
from kcnrc.schemas.reasons import ADVICE


def present(outcome: Outcome, role: str) -> Answer:
    """A door's key gets no candidates, and no score but a match's, so that it cannot be used to tune a forgery."""
    event, verdict, found = outcome.event, outcome.verdict, outcome.recognition
    matched, trusted = verdict.decision == "match", role != "door"
    person = outcome.person if matched else None
    candidates = [
        Candidate(person_id=outcome.people[row_id].id, score=rounded(score) or 0)
        for row_id, score in verdict.ranking.items()
        if trusted and row_id in outcome.people
    ]
    model, sighting = found.state.model, found.frame.sighting
    return Answer(
        decision=verdict.decision,
        reason=verdict.reason,
        detail=ADVICE[verdict.reason] if verdict.reason else None,
        person=person and MatchedPerson(id=person.id, name=person.name, metadata=person.metadata),
        score=event.score if matched or trusted else None,
        threshold=event.threshold,
        candidates=candidates,
        face=sighting and FoundFace(box=sighting.box()),
        faces_found=1 + len(sighting.others) if sighting else int(found.frame.vector is not None),
        liveness=found.liveness.result if found.liveness else None,
        model=ModelUsed(version=model.version, features=found.features, method=model.recipe.method),
        event_id=None if verdict.decision == "no_face" else event.id,
    )
