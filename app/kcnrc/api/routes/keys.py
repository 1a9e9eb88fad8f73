"""Keys and webhooks. Both reach across galleries, so they need an admin key that is limited to none."""

from fastapi import APIRouter, Request

from kcnrc.api.access import AnyKey, Owner, lanes_of, service_of
from kcnrc.api.bodies import json_body
from kcnrc.api.openapi import takes_json
from kcnrc.api.paging import Paging
from kcnrc.gallery import keys, webhooks
from kcnrc.schemas.common import Page, Slug
from kcnrc.schemas.events import IssuedWebhook, NewWebhook, Webhook
from kcnrc.schemas.keys import IssuedKey, Key, NewKey

router = APIRouter(prefix="/v1", tags=["keys and webhooks"])


@router.get("/keys")
async def list_keys(request: Request, _: Owner, paging: Paging) -> Page[Key]:
    return paging.page(await lanes_of(request).admin(keys.every, service_of(request).database))


@router.post("/keys", status_code=201, openapi_extra=takes_json(NewKey))
async def create_key(request: Request, by: Owner) -> IssuedKey:
    fields = await json_body(request, NewKey)
    return await lanes_of(request).admin(keys.create, service_of(request).database, fields, by)


@router.get("/keys/me")
async def own_key(key: AnyKey) -> Key:
    """The key that sent this request."""
    return Key(**vars(key))


@router.delete("/keys/{key_id}")
async def revoke_key(request: Request, by: Owner, key_id: Slug) -> Key:
    """Holds from the next request on, on every replica."""
    return await lanes_of(request).admin(keys.revoke, service_of(request).database, key_id, by)


@router.get("/webhooks")
async def list_webhooks(request: Request, _: Owner, paging: Paging) -> Page[Webhook]:
    return paging.page(await lanes_of(request).admin(webhooks.every, service_of(request)))


@router.post("/webhooks", status_code=201, openapi_extra=takes_json(NewWebhook))
async def create_webhook(request: Request, by: Owner) -> IssuedWebhook:
    fields = await json_body(request, NewWebhook)
    return await lanes_of(request).admin(webhooks.create, service_of(request), by, fields)


@router.get("/webhooks/{webhook_id}")
async def get_webhook(request: Request, _: Owner, webhook_id: Slug) -> Webhook:
    return await lanes_of(request).admin(webhooks.get, service_of(request), webhook_id)


@router.delete("/webhooks/{webhook_id}")
async def delete_webhook(request: Request, by: Owner, webhook_id: Slug) -> Webhook:
    """Drops what is still waiting for it."""
    return await lanes_of(request).admin(webhooks.delete, service_of(request), by, webhook_id)
