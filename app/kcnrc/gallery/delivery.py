"""Sends webhooks from the outbox, signed by the Standard Webhooks scheme."""

import base64
import hmac
import json
import logging
import time
from datetime import timedelta

import httpx

from kcnrc.gallery.audit import readable
from kcnrc.gallery.service import Service
from kcnrc.schemas.events import Event
from kcnrc.store import events, webhooks
from kcnrc.store.events import Selection
from kcnrc.store.tables import now
from kcnrc.store.webhooks import WebhookRow

log = logging.getLogger(__name__)
_BATCH = 100
_TIMEOUT_S = _BATCH_S = 5
_LEASE = timedelta(seconds=20)
_LONGEST_WAIT_S = 600
_GIVE_UP_AFTER = timedelta(days=3)


def deliver(service: Service, webhook: WebhookRow) -> None:
    """Sends one batch. It stops at the first failure, as the receiver is then probably down."""
    with service.database.write() as connection:
        webhooks.queue_new_events(connection, webhook)
        failures = webhooks.claim(connection, webhook.key, _BATCH, _LEASE)
        batch = readable(service, connection, events.oldest_first(connection, Selection(keys=list(failures)), None))
    if not batch:
        return
    done, error, deadline = [], None, time.monotonic() + _BATCH_S
    with httpx.Client(timeout=_TIMEOUT_S, trust_env=webhook.url.startswith("https")) as client:
        while batch and not error and time.monotonic() < deadline:
            event = batch.pop(0)
            error = _post(client, webhook, event)
            if not error:
                done.append(event.sequence)
    with service.database.write() as connection:
        wait = timedelta()
        if error:
            wait = timedelta(seconds=min(2 ** failures[event.sequence], _LONGEST_WAIT_S))
            webhooks.postpone(connection, webhook.key, [event.sequence], wait, failed=True)
            if stale := [one.sequence for one in (event, *batch) if one.time < now() - _GIVE_UP_AFTER]:
                log.error("Gave up %d events for webhook %s: %s", len(stale), webhook.id, error)
                done += stale
        # The untried come first next time, so that one event which the receiver rejects holds up no other.
        webhooks.postpone(connection, webhook.key, [one.sequence for one in batch], min(wait / 2, _LEASE), failed=False)
        webhooks.settle(connection, webhook.key, done, error)


def _post(client: httpx.Client, webhook: WebhookRow, event: Event) -> str | None:
    """Returns what went wrong, if anything."""
    data = event.model_dump(mode="json")
    body, stamp = json.dumps({"type": event.type, "timestamp": data["time"], "data": data}), str(int(time.time()))
    key = base64.b64decode(webhook.secret.removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(key, f"{event.id}.{stamp}.{body}".encode(), "sha256")).decode()
    headers = {
        "content-type": "application/json",
        "webhook-id": event.id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{signature}",
    }
    try:
        with client.stream("POST", webhook.url, content=body, headers=headers) as response:  # Its body is not read.
            return None if response.is_success else f"HTTP {response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return type(error).__name__
