"""Sends webhooks from the outbox, signed by the Standard Webhooks scheme."""

import asyncio
import base64
import hmac
import json
import logging
import random
import time
from dataclasses import dataclass
from datetime import UTC, timedelta
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus

import httpx
from sqlalchemy import Connection

from kcnrc.audit.trail import readable
from kcnrc.schemas.events import Event
from kcnrc.store import events, leases, webhooks
from kcnrc.store.encrypted import Store
from kcnrc.store.events import Selection
from kcnrc.store.tables import now
from kcnrc.store.webhooks import WebhookRow

log = logging.getLogger(__name__)
_BATCH = 100
_TIMEOUT_S = _BATCH_S = 5
_LEASE_S = 15
_LONGEST_UNTRIED_WAIT = timedelta(seconds=20)
_LONGEST_WAIT_S = 600
_LONGEST_RETRY_AFTER_S = 3600
_JITTER = 0.2
_GIVE_UP_AFTER = timedelta(days=3)


@dataclass(frozen=True)
class _Failure:
    error: str
    status: int | None = None
    retry_after: timedelta = timedelta()
    unreachable: bool = False

    @property
    def pauses_webhook(self) -> bool:
        """Whether `Retry-After` holds for the whole webhook, and not only for the one event."""
        return bool(self.retry_after) and self.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)

    @property
    def ends_batch(self) -> bool:
        """Whether the receiver would take no other event either."""
        return self.unreachable or self.pauses_webhook or self.status in (HTTPStatus.GONE, HTTPStatus.TOO_MANY_REQUESTS)


def due_webhooks(store: Store) -> set[str]:
    with store.database.read() as connection:
        every = webhooks.every(connection, store.cipher)
        for webhook in every:
            if webhook.status == "damaged":
                _report_damage(webhook.id)
        leased = leases.holders(connection) if every else {}
        return {one.id for one in every if one.lease not in leased and webhooks.has_work(connection, one)}


def deliver(store: Store, webhook_id: str) -> None:
    """Queues the webhook's new events, and sends one batch of those that are due."""
    with store.database.write() as connection:
        webhook = webhooks.find(connection, store.cipher, webhook_id)
        if webhook is None or webhook.status != "active":
            return
        webhooks.queue_new_events(connection, webhook)
        failures = {} if webhook.paused_until else webhooks.due(connection, webhook.row_id, _BATCH)
        if not (failures and leases.take(connection, webhook.lease, _LEASE_S)):
            return
        rows = events.oldest_first(connection, Selection(sequences=list(failures)), None)
        batch = readable(connection, store.cipher, rows, with_names=False)
    batch.sort(key=lambda event: failures[event.sequence])  # Events that failed before hold up no new one.
    outcomes = asyncio.run(_send(webhook, batch))
    with store.database.write() as connection:
        leases.end(connection, webhook.lease)
        _record(connection, webhook, failures, outcomes)


@cache  # Once for each webhook, not at every look at the outbox.
def _report_damage(webhook_id: str) -> None:
    log.error("Webhook %s is damaged and is sent nothing; delete it and create it again.", webhook_id)


def backoff(failures: int) -> timedelta:
    """The wait after that many earlier failures. Jitter keeps retries from all coming at once."""
    return timedelta(seconds=min(2**failures, _LONGEST_WAIT_S) * random.uniform(1 - _JITTER, 1 + _JITTER))


def retry_after(header: str) -> timedelta:
    """Reads seconds or an HTTP date. Anything else asks for no wait."""
    try:
        if header.isdecimal():
            seconds = float(header)
        else:
            moment = parsedate_to_datetime(header)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now()).total_seconds()
    except ValueError, OverflowError:
        return timedelta()
    return timedelta(seconds=min(max(seconds, 0), _LONGEST_RETRY_AFTER_S))


def _record(
    connection: Connection, webhook: WebhookRow, failures: dict[int, int], outcomes: dict[int, _Failure | None]
) -> None:
    failed = {event: failure for event, failure in outcomes.items() if failure}
    if any(failure.status == HTTPStatus.GONE for failure in failed.values()):
        log.warning("Webhook %s is stopped, because its receiver answered 410.", webhook.id)
        webhooks.stop(connection, webhook.row_id)
        return
    untried_wait = timedelta()
    for event, failure in failed.items():
        wait = backoff(failures[event])
        webhooks.postpone(connection, webhook.row_id, [event], max(wait, failure.retry_after), failed=True)
        if failure.ends_batch:
            untried_wait = min(wait / 2, _LONGEST_UNTRIED_WAIT)
    webhooks.postpone(connection, webhook.row_id, failures.keys() - outcomes.keys(), untried_wait, failed=False)
    webhooks.mark_delivered(connection, webhook.row_id, outcomes.keys() - failed.keys())
    if failed:
        *_, last = failed.values()
        paused_until = now() + last.retry_after if last.pauses_webhook else None
        webhooks.record_error(connection, webhook.row_id, last.error, paused_until)
        if dropped := webhooks.give_up(connection, webhook.row_id, now() - _GIVE_UP_AFTER):
            log.error("Gave up %d events for webhook %s: %s", dropped, webhook.id, last.error)


async def _send(webhook: WebhookRow, batch: list[Event]) -> dict[int, _Failure | None]:
    """Posts events until the batch must end, and returns the outcomes by sequence."""
    outcomes: dict[int, _Failure | None] = {}
    # httpx times each read alone, so a receiver that trickles its reply could hold a delivery for ever.
    async with httpx.AsyncClient(timeout=None, trust_env=webhook.url.startswith("https")) as client:
        deadline = time.monotonic() + _BATCH_S
        for event in batch:
            failure = outcomes[event.sequence] = await _post(client, webhook, event)
            if (failure and failure.ends_batch) or time.monotonic() > deadline:
                break
    return outcomes


async def _post(client: httpx.AsyncClient, webhook: WebhookRow, event: Event) -> _Failure | None:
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
        async with (
            asyncio.timeout(_TIMEOUT_S),
            client.stream("POST", webhook.url, content=body, headers=headers) as reply,
        ):
            if reply.is_success:  # Its body is not read.
                return None
            wait = retry_after(reply.headers.get("retry-after", ""))
            return _Failure(f"HTTP {reply.status_code}", reply.status_code, wait)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OSError) as error:
        return _Failure(type(error).__name__, unreachable=isinstance(error, httpx.ConnectError))
