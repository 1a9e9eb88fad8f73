"""Galleries and their models."""

from functools import partial
from typing import Annotated

from fastapi import Query

from kcnrc.api.access import AdminKey, AsAdmin, AsEnroller, EnrollerKey
from kcnrc.api.dependencies import (
    DatabaseDep,
    FeaturesDep,
    GalleriesDep,
    Limit,
    MemoryDep,
    ModelsDep,
    StoreDep,
)
from kcnrc.api.paging import Paging
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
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

router = new_router("/v1", "galleries")


@router.get("/model")
@runs_in("models")
def get_model(caller: AsEnroller, features: FeaturesDep, models: ModelsDep, memory: MemoryDep) -> ModelInfo:
    """The serving model, the threshold for look-ups, and what that rests on."""
    gallery, state = models.ready(caller)
    return model_info.describe(features, models, gallery, state, memory.model(gallery, None, state, fresh=True))


@router.post("/model/reload")
@runs_in("models")
def reload_model(
    caller: AsAdmin, database: DatabaseDep, features: FeaturesDep, models: ModelsDep, memory: MemoryDep
) -> ModelInfo:
    """Swaps in the newest model, fitting one first if the gallery has changed. Drops no request."""
    gallery, state = model_info.reload(database, models, caller)
    return model_info.describe(features, models, gallery, state, memory.model(gallery, None, state, fresh=True))


@router.get("/model/forecast")
@runs_in("models")
def forecast_budget(
    caller: AsEnroller,
    false_accept_rate: Annotated[float, Query(ge=1e-9, le=0.1)],
    database: DatabaseDep,
    models: ModelsDep,
    memory: MemoryDep,
) -> BudgetForecast:
    """The thresholds that this budget would give if none were set by hand. Changes nothing."""
    gallery, state = models.ready(caller)
    with database.read() as connection:
        own_doors = [door for door in doors.every(connection) if door.gallery == gallery.id]
    look_ups = memory.model(gallery, None, state, fresh=True)
    at_doors = {door.id: memory.model(gallery, door, state, fresh=True) for door in own_doors}
    return model_info.forecast(gallery, state, false_accept_rate, look_ups, at_doors)


@router.get("/model/closest-pairs")
@runs_in("models")
def closest_pairs(caller: AsEnroller, store: StoreDep, models: ModelsDep, limit: Limit = 20) -> ClosestPairs:
    """The people who look most alike: twins, or one person under two ids."""
    return model_info.closest(store, models.ready(caller)[1], limit)


@router.get("/model/scores")
@runs_in("models")
def score_histograms(caller: AsEnroller, store: StoreDep) -> ScoreHistograms:
    """How genuine people and strangers score, judged from up to 10,000 of the gallery's own faces."""
    return store.read_in_worker(partial(score_report.histograms, gallery=caller.gallery), seconds=60)


@router.get("/galleries")
def list_galleries(key: EnrollerKey, paging: Paging, galleries: GalleriesDep) -> Page[Gallery]:
    """Those that the key may use."""
    return paging.page(galleries.visible_to(key))


@router.post("/galleries", status_code=201)
def create_gallery(key: AdminKey, fields: NewGallery, galleries: GalleriesDep) -> Gallery:
    return galleries.create(key, fields)


@router.get("/galleries/{gallery_id}")
def get_gallery(caller: AsEnroller, gallery_id: Slug, galleries: GalleriesDep) -> Gallery:
    return galleries.describe(caller.gallery)


@router.patch("/galleries/{gallery_id}")
def update_gallery(caller: AsAdmin, gallery_id: Slug, fields: GalleryFields, galleries: GalleriesDep) -> Gallery:
    """Omitted fields stay.

    New `features` take over once every crop is embedded again. Turning `store_crops` off deletes the crops.
    """
    return galleries.update(caller, fields)


@router.delete("/galleries/{gallery_id}")
def delete_gallery(caller: AsAdmin, gallery_id: Slug, galleries: GalleriesDep) -> Erasure:
    """Erases everyone in it, and deletes its doors. `default` is only emptied and reset."""
    return galleries.delete(caller)
