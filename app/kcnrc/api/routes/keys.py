"""Keys and webhooks. Both reach across galleries, so they need an admin key that is limited to none."""

from kcnrc.api.access import AnyKey, OwnerKey
from kcnrc.api.dependencies import DatabaseDep, KeyUseDep, StoreDep
from kcnrc.api.paging import Paging
from kcnrc.api.route import new_router
from kcnrc.audit import webhooks
from kcnrc.auth import keys
from kcnrc.schemas.common import Page, Slug
from kcnrc.schemas.events import IssuedWebhook, NewWebhook, Webhook
from kcnrc.schemas.keys import IssuedKey, Key, NewKey

router = new_router("/v1", "keys and webhooks")


@router.get("/keys")
def list_keys(_: OwnerKey, paging: Paging, database: DatabaseDep, key_use: KeyUseDep) -> Page[Key]:
    key_use.store()
    return paging.page(keys.every(database))


@router.post("/keys", status_code=201)
def create_key(by: OwnerKey, fields: NewKey, database: DatabaseDep) -> IssuedKey:
    """A `door` key that names no `door` gets one of its own."""
    return keys.create(database, fields, by)


@router.get("/keys/me")
async def own_key(key: AnyKey) -> Key:
    """The key that sent this request."""
    return Key(**vars(key))


@router.delete("/keys/{key_id}")
def revoke_key(by: OwnerKey, key_id: Slug, database: DatabaseDep) -> Key:
    """Holds at once, on every replica. The key's door stays."""
    return keys.revoke(database, key_id, by)


@router.get("/webhooks")
def list_webhooks(_: OwnerKey, paging: Paging, store: StoreDep) -> Page[Webhook]:
    return paging.page(webhooks.every(store))


@router.post("/webhooks", status_code=201)
def create_webhook(by: OwnerKey, fields: NewWebhook, store: StoreDep) -> IssuedWebhook:
    return webhooks.create(store, by, fields)


@router.get("/webhooks/{webhook_id}")
def get_webhook(_: OwnerKey, webhook_id: Slug, store: StoreDep) -> Webhook:
    return webhooks.get(store, webhook_id)


@router.delete("/webhooks/{webhook_id}")
def delete_webhook(by: OwnerKey, webhook_id: Slug, store: StoreDep) -> Webhook:
    """Drops what is still waiting for it."""
    return webhooks.delete(store, by, webhook_id)
