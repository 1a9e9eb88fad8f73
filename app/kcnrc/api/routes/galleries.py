"""Galleries and their models."""

from fastapi import APIRouter, Request

from kcnrc.api.access import Admin, AdminKey, Enroller, EnrollerKey, Limit, caller_in, lanes_of, service_of
from kcnrc.api.bodies import json_body
from kcnrc.api.openapi import takes_json
from kcnrc.api.paging import Paging
from kcnrc.gallery import galleries, keys, model_info, score_report
from kcnrc.schemas.common import Page, Slug
from kcnrc.schemas.galleries import ClosestPairs, Gallery, GalleryFields, ModelInfo, NewGallery, ScoreHistograms
from kcnrc.schemas.people import Erasure

router = APIRouter(prefix="/v1", tags=["galleries"])


@router.get("/model")
async def get_model(request: Request, caller: Enroller) -> ModelInfo:
    """The serving model, its threshold, and what that rests on."""
    return await lanes_of(request).admin(model_info.current, service_of(request), caller)


@router.post("/model/reload")
async def reload_model(request: Request, caller: Admin) -> ModelInfo:
    """Swaps in the newest model, fitting one first if the gallery has changed. Drops no request."""
    return await lanes_of(request).admin(model_info.reload, service_of(request), caller)


@router.get("/model/closest-pairs")
async def closest_pairs(request: Request, caller: Enroller, limit: Limit = 20) -> ClosestPairs:
    """The people who look most alike: twins, or one person under two ids."""
    return await lanes_of(request).admin(model_info.closest, service_of(request), caller, limit)


@router.get("/model/scores")
async def score_histograms(request: Request, caller: Enroller) -> ScoreHistograms:
    """How genuine people and strangers score, judged from up to 10,000 of the gallery's own faces."""
    return await lanes_of(request).admin(score_report.histograms, service_of(request), caller)


@router.get("/galleries")
async def list_galleries(request: Request, key: EnrollerKey, paging: Paging) -> Page[Gallery]:
    """Those that the key may use."""
    return paging.page(await lanes_of(request).admin(galleries.visible_to, service_of(request), key))


@router.post("/galleries", status_code=201, openapi_extra=takes_json(NewGallery))
async def create_gallery(request: Request, key: AdminKey) -> Gallery:
    fields = await json_body(request, NewGallery)
    keys.require_gallery(key, fields.id)
    return await lanes_of(request).admin(galleries.create, service_of(request), key, fields)


@router.get("/galleries/{gallery_id}")
async def get_gallery(request: Request, gallery_id: Slug) -> Gallery:
    caller = await caller_in(request, "enroller", gallery_id)
    return galleries.describe(service_of(request), caller.gallery)


@router.patch("/galleries/{gallery_id}", openapi_extra=takes_json(GalleryFields))
async def update_gallery(request: Request, gallery_id: Slug) -> Gallery:
    """Omitted fields stay.

    New `features` take over once every crop is embedded again. Turning `store_crops` off deletes the crops.
    """
    caller = await caller_in(request, "admin", gallery_id)
    fields = await json_body(request, GalleryFields)
    return await lanes_of(request).admin(galleries.update, service_of(request), caller, fields)


@router.delete("/galleries/{gallery_id}")
async def delete_gallery(request: Request, gallery_id: Slug) -> Erasure:
    """Erases everyone in it. `default` is left empty, with default settings."""
    caller = await caller_in(request, "admin", gallery_id)
    return await lanes_of(request).admin(galleries.delete, service_of(request), caller)
