"""Keys and webhooks. Both reach across galleries, so they need an admin key that is limited to none."""

from kcnrc.api.access import AnyKey, OwnerKey
from kcnrc.api.dependencies import ServiceDep
from kcnrc.api.paging import Paging
from kcnrc.api.route import new_router
from kcnrc.audit import webhooks
from kcnrc.auth import keys
from kcnrc.schemas.common import Page, Slug
from kcnrc.schemas.events import IssuedWebhook, NewWebhook, Webhook
from kcnrc.schemas.keys import IssuedKey, Key, NewKey

router = new_router("/v1", "keys and webhooks")


@router.get("/keys")
def list_keys(_: OwnerKey, paging: Paging, service: ServiceDep) -> Page[Key]:
    service.key_use.store()
    return paging.page(keys.every(service.database))


@router.post("/keys", status_code=201)
def create_key(by: OwnerKey, fields: NewKey, service: ServiceDep) -> IssuedKey:
    """A `door` key that names no `door` gets one of its own."""
    return keys.create(service.database, fields, by)


@router.get("/keys/me")
async def own_key(key: AnyKey) -> Key:
    """The key that sent this request."""
    return Key(**vars(key))


@router.delete("/keys/{key_id}")
def revoke_key(by: OwnerKey, key_id: Slug, service: ServiceDep) -> Key:
    """Holds at once, on every replica. The key's door stays."""
    return keys.revoke(service.database, key_id, by)


@router.get("/webhooks")
def list_webhooks(_: OwnerKey, paging: Paging, service: ServiceDep) -> Page[Webhook]:
    return paging.page(webhooks.every(service.store))


@router.post("/webhooks", status_code=201)
def create_webhook(by: OwnerKey, fields: NewWebhook, service: ServiceDep) -> IssuedWebhook:
    return webhooks.create(service.store, by, fields)


@router.get("/webhooks/{webhook_id}")
def get_webhook(_: OwnerKey, webhook_id: Slug, service: ServiceDep) -> Webhook:
    return webhooks.get(service.store, webhook_id)


@router.delete("/webhooks/{webhook_id}")
def delete_webhook(by: OwnerKey, webhook_id: Slug, service: ServiceDep) -> Webhook:
    """Drops what is still waiting for it."""
    return webhooks.delete(service.store, by, webhook_id)
