"""Creating, listing and deleting webhooks."""

import base64
import secrets

from sqlalchemy import Connection

from kcnrc.errors import Conflict, NotFound
from kcnrc.gallery import keys
from kcnrc.gallery.service import Service
from kcnrc.schemas.events import IssuedWebhook, NewWebhook, Webhook
from kcnrc.store import webhooks
from kcnrc.store.events import EventRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.webhooks import WebhookRow

MOST_WEBHOOKS = 16


def create(service: Service, key: KeyRow, fields: NewWebhook) -> IssuedWebhook:
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    service.events.flush()
    with service.database.write() as connection:
        if len(webhooks.every(connection, service.cipher)) >= MOST_WEBHOOKS:
            raise Conflict("too_many_webhooks", f"There may be {MOST_WEBHOOKS} webhooks at most; delete one first.")
        webhook_id = webhooks.add(
            connection, service.cipher, str(fields.url), secret, types=fields.types, galleries=fields.galleries
        )
        keys.record(connection, key, EventRow("webhook.created", detail={"webhook_id": webhook_id}))
        return IssuedWebhook(**vars(_existing(service, connection, webhook_id)), waiting=0)


def every(service: Service) -> list[Webhook]:
    with service.database.read() as connection:
        return [_described(connection, row) for row in webhooks.every(connection, service.cipher)]


def get(service: Service, webhook_id: str) -> Webhook:
    with service.database.read() as connection:
        return _described(connection, _existing(service, connection, webhook_id))


def delete(service: Service, key: KeyRow, webhook_id: str) -> Webhook:
    with service.database.write() as connection:
        row = _existing(service, connection, webhook_id)
        deleted = _described(connection, row)
        webhooks.remove(connection, row.key)
        keys.record(connection, key, EventRow("webhook.deleted", detail={"webhook_id": row.id}))
    return deleted


def leave_gallery(service: Service, connection: Connection, gallery_id: str) -> None:
    """Queues a deleted gallery's last events, and takes it from the webhooks that name it."""
    for row in webhooks.every(connection, service.cipher):
        if row.galleries and gallery_id in row.galleries:
            webhooks.queue_new_events(connection, row)
            webhooks.limit_to(connection, row.key, [other for other in row.galleries if other != gallery_id])


def _existing(service: Service, connection: Connection, webhook_id: str) -> WebhookRow:
    if row := webhooks.find(connection, service.cipher, webhook_id):
        return row
    raise NotFound("webhook_not_found", "webhook_id: there is none with that id.")


def _described(connection: Connection, row: WebhookRow) -> Webhook:
    return Webhook(**vars(row), waiting=webhooks.waiting(connection, row.key))
