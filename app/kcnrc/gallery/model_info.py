"""What a gallery's model is, and what its threshold rests on."""

from dataclasses import replace
from typing import Any

from kcnrc.auth.callers import Caller
from kcnrc.calibration.door_model import DoorModel
from kcnrc.calibration.gallery_state import GalleryState, settings_of
from kcnrc.gallery.features import Features
from kcnrc.gallery.live import retrying
from kcnrc.gallery.models import Models
from kcnrc.matching.pairs import closest_pairs
from kcnrc.schemas.galleries import BudgetForecast, ClosePair, ClosestPairs, ModelInfo
from kcnrc.store import people
from kcnrc.store.database import Database
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow

_MOST_FACES_CHECKED = 10_000
_PAIRS_IN_SUMMARY = 10


def reload(database: Database, models: Models, caller: Caller) -> tuple[GalleryRow, GalleryState]:
    def work(caller: Caller) -> tuple[GalleryRow, GalleryState]:
        state = models.live(caller.gallery).refit(caller.gallery)
        with database.write() as connection:
            caller.record(connection, "model.reloaded", version=state.model.version)
        models.finish_erasure(caller.gallery, state)
        return caller.gallery, state

    return retrying(database, caller, work)


def closest(store: Store, state: GalleryState, count: int) -> ClosestPairs:
    checked = min(state.size.faces, _MOST_FACES_CHECKED)
    pairs = closest_pairs(state.matcher.dictionary, count, checked) if state.matcher else []
    with store.database.read() as connection:
        known = people.by_row_ids(connection, store.cipher, {person for *both, _ in pairs for person in both})
    items = [
        ClosePair(person_ids=[known[first].id, known[second].id], cosine=round(cosine, 5))
        for first, second, cosine in pairs
        if first in known and second in known
    ]
    return ClosestPairs(items=items, faces_checked=checked)


def describe(
    store: Store, features: Features, models: Models, row: GalleryRow, state: GalleryState, look_ups: DoorModel
) -> ModelInfo:
    settings, found, pairs = settings_of(row), thresholds(row, state, look_ups), state.model.duplicates
    with store.database.read() as connection:
        known = people.names(connection, store.cipher, {person for pair in pairs for person in pair})
    if duplicates := [[known[person][0] for person in pair] for pair in pairs if known.keys() >= set(pair)]:
        named = "; ".join(" and ".join(map(repr, pair)) for pair in duplicates[:_PAIRS_IN_SUMMARY])
        more = "" if len(duplicates) <= _PAIRS_IN_SUMMARY else "; and more in `suspected_duplicates`"
        found["threshold_basis"].summary += f" These seem to be one person each, who may be refused: {named}{more}."
    return ModelInfo(
        gallery=row.id,
        version=state.model.version,
        features=features.name(row),
        pipeline=features.version(row),
        method=state.model.recipe.method,
        people=state.size.people,
        faces=state.size.faces,
        false_accept_rate=settings.false_accept_rate,
        fitted_at=state.model.fitted_at,
        changes_since_fit=state.changes_since_fit,
        erasure_pending=models.is_erasure_pending(row),
        fit_error=models.live(row).fit_error,
        notice=features.notice(row),
        suspected_duplicates=duplicates,
        **found,
    )


def forecast(
    row: GalleryRow, state: GalleryState, rate: float, look_ups: DoorModel, doors: dict[str, DoorModel]
) -> BudgetForecast:
    """The thresholds under that budget, with none set by hand."""
    row = replace(row, settings=row.settings | {"false_accept_rate": rate, "threshold": None})
    own = thresholds(row, state, look_ups)
    at_doors = {door_id: thresholds(row, state, door)["threshold"] for door_id, door in doors.items()}
    return BudgetForecast(threshold=own["threshold"], doors=at_doors, threshold_basis=own["threshold_basis"])


def thresholds(row: GalleryRow, state: GalleryState, door: DoorModel) -> dict[str, Any]:
    """The fields that a model and a door's status share."""
    identify, verify = (door.threshold(state, settings_of(row), verify=one) for one in (False, True))
    return {
        "threshold": identify.value and round(identify.value, 5),
        "verify_threshold": verify.value and round(verify.value, 5),
        "threshold_basis": identify.explained(),
    }
