"""Galleries and their models."""

from functools import partial
from typing import Annotated

from fastapi import Query

from kcnrc.api.access import AdminKey, AsAdmin, AsEnroller, EnrollerKey
from kcnrc.api.dependencies import Limit, ServiceDep
from kcnrc.api.paging import Paging
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
from kcnrc.calibration.gallery_state import GalleryState
from kcnrc.gallery import model_info, score_report
from kcnrc.schemas.common import Page, Slug
from kcnrc.schemas.galleries import (
    BudgetForecast,
    ClosestPairs,
    Gallery,
    GalleryFields,
    ModelInfo,
    NewGallery,
    ScoreHistograms,
)
from kcnrc.schemas.people import Erasure
from kcnrc.store import doors
from kcnrc.store.galleries import GalleryRow

router = new_router("/v1", "galleries")
Budget = Annotated[float, Query(ge=1e-9, le=0.1)]


@router.get("/model")
@runs_in("models")
def get_model(caller: AsEnroller, service: ServiceDep) -> ModelInfo:
    """The serving model, the threshold for look-ups, and what that rests on."""
    return _described(service, *service.models.ready(caller))


@router.post("/model/reload")
@runs_in("models")
def reload_model(caller: AsAdmin, service: ServiceDep) -> ModelInfo:
    """Swaps in the newest model, fitting one first if the gallery has changed. Drops no request."""
    return _described(service, *model_info.reload(service.database, service.models, caller))


def _described(service: ServiceDep, gallery: GalleryRow, state: GalleryState) -> ModelInfo:
    look_ups = service.door_memory.model(gallery, None, state, fresh=True)
    return model_info.describe(service.store, service.features, service.models, gallery, state, look_ups)


@router.get("/model/forecast")
@runs_in("models")
def forecast_budget(caller: AsEnroller, false_accept_rate: Budget, service: ServiceDep) -> BudgetForecast:
    """The thresholds that this budget would give if none were set by hand. Changes nothing."""
    gallery, state = service.models.ready(caller)
    with service.database.read() as connection:
        own_doors = [door for door in doors.every(connection) if door.gallery == gallery.id]
    model_at = partial(service.door_memory.model, gallery, state=state, fresh=True)
    at_doors = {door.id: model_at(door) for door in own_doors}
    return model_info.forecast(gallery, state, false_accept_rate, model_at(None), at_doors)


@router.get("/model/closest-pairs")
@runs_in("models")
def closest_pairs(caller: AsEnroller, service: ServiceDep, limit: Limit = 20) -> ClosestPairs:
    """The people who look most alike: twins, or one person under two ids."""
    return model_info.closest(service.store, service.models.ready(caller)[1], limit)


@router.get("/model/scores")
@runs_in("models")
def score_histograms(caller: AsEnroller, service: ServiceDep) -> ScoreHistograms:
    """How genuine people and strangers score, judged from up to 10,000 of the gallery's own faces."""
    return service.store.read_in_worker(partial(score_report.histograms, gallery=caller.gallery), seconds=60)


@router.get("/galleries")
def list_galleries(key: EnrollerKey, paging: Paging, service: ServiceDep) -> Page[Gallery]:
    """Those that the key may use."""
    return paging.page(service.galleries.visible_to(key))


@router.post("/galleries", status_code=201)
def create_gallery(key: AdminKey, fields: NewGallery, service: ServiceDep) -> Gallery:
    return service.galleries.create(key, fields)


@router.get("/galleries/{gallery_id}")
def get_gallery(caller: AsEnroller, gallery_id: Slug, service: ServiceDep) -> Gallery:
    return service.galleries.describe(caller.gallery)


@router.patch("/galleries/{gallery_id}")
def update_gallery(caller: AsAdmin, gallery_id: Slug, fields: GalleryFields, service: ServiceDep) -> Gallery:
    """Omitted fields stay.

    New `features` take over once every crop is embedded again. Turning `store_crops` off deletes the crops.
    """
    return service.galleries.update(caller, fields)


@router.delete("/galleries/{gallery_id}")
def delete_gallery(caller: AsAdmin, gallery_id: Slug, service: ServiceDep) -> Erasure:
    """Erases everyone in it, and deletes its doors. `default` is only emptied and reset."""
    return service.galleries.delete(caller)
