"""The answer to an attempt at a door."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from kcnrc.schemas.common import Identifier, Input
from kcnrc.schemas.reasons import Decision, Reason


class VerifyFields(Input):
    person_id: Identifier = Field(examples=["e1042"])


class MatchedPerson(BaseModel):
    id: str
    name: str | None
    metadata: dict[str, Any]


class Candidate(BaseModel):
    person_id: str
    score: float


class FoundFace(BaseModel):
    box: list[int] = Field(description="x, y, width and height in the upright picture.")


class ModelUsed(BaseModel):
    version: int
    features: str
    method: str


class Answer(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "decision": "match",
                    "reason": None,
                    "detail": None,
                    "person": {"id": "e1042", "name": "Night porter", "metadata": {}},
                    "score": 0.81,
                    "threshold": 0.47,
                    "candidates": [{"person_id": "e1042", "score": 0.81}],
                    "face": {"box": [231, 118, 164, 212]},
                    "faces_found": 1,
                    "liveness": "live",
                    "model": {"version": 7, "features": "sface", "method": "kcnrc"},
                    "event_id": "01a2c3f09b1e7d44c05a91be6f30",
                }
            ]
        }
    )

    decision: Decision = Field(description="Only `match` may open a door.")
    reason: Reason | None
    detail: str | None = Field(description="The reason in words, with what to change.")
    person: MatchedPerson | None
    score: float | None
    threshold: float | None
    candidates: list[Candidate] = Field(description="Best first. Always empty for a `door` key.")
    face: FoundFace | None
    faces_found: int
    liveness: Literal["live", "spoof"] | None = Field(default=None, description="Null if it was not judged.")
    model: ModelUsed
    event_id: str | None = Field(description="Null for `no_face`, which is only counted.")
