"""The audit trail: as pages, as CSV, and live."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from kcnrc.api.access import EventsKey
from kcnrc.api.dependencies import ServiceDep
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
from kcnrc.audit.trail import BATCH, Trail, read_snapshot
from kcnrc.errors import KcnrcError
from kcnrc.schemas.common import Page, Slug
from kcnrc.schemas.events import Event, EventExport, EventFilter, EventPaging
from kcnrc.store.events import EventFields

router = new_router("/v1/events", "events")
Filter = Annotated[EventFilter, Query()]
LastEventId = Annotated[int | None, Header(ge=0, lt=2**63)]
_POLL_S = 0.25
_POLLS_A_KEEP_ALIVE = 40


@router.get("")
def list_events(key: EventsKey, wanted: Annotated[EventPaging, Query()], service: ServiceDep) -> Page[Event]:
    """Newest first."""
    return Trail(service.store, key, wanted).page(wanted.limit, before=int(wanted.cursor or 0))


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
def export_events(key: EventsKey, wanted: Annotated[EventExport, Query()], service: ServiceDep) -> StreamingResponse:
    """All that match, oldest first, as CSV."""
    parts = Trail(service.store, key, wanted).as_csv(ZoneInfo(wanted.timezone))

    async def rows() -> AsyncIterator[str]:
        while (text := await runs_in("admin")(lambda: next(parts, None))()) is not None:
            yield text

    return StreamingResponse(rows(), 200, {"Content-Disposition": 'attachment; filename="events.csv"'}, "text/csv")


@router.get("/stream", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
def follow_events(
    request: Request, key: EventsKey, wanted: Filter, service: ServiceDep, last_event_id: LastEventId = None
) -> StreamingResponse:
    """Server-sent events, from now on or from after `Last-Event-ID`. Ends when the key is revoked."""
    trail = Trail(service.store, key, wanted)
    start = trail.newest_sequence() if last_event_id is None else last_event_id

    async def messages() -> AsyncIterator[str]:
        yield f"id: {start}\n\n"  # So that a client which reconnects before its first event misses none.
        sequence, polls = start, 0
        with suppress(KcnrcError):
            while not request.app.state.is_stopping():
                found, sequence = await runs_in("admin")(trail.after)(sequence)
                if found or polls % _POLLS_A_KEEP_ALIVE == 0:
                    yield "".join(map(_message, found)) or ":\n\n"
                polls += 1
                await asyncio.sleep(0 if len(found) == BATCH else _POLL_S)

    return StreamingResponse(messages(), 200, {"X-Accel-Buffering": "no"}, "text/event-stream")


@router.get("/{event_id}/snapshot", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def get_snapshot(key: EventsKey, event_id: Slug, service: ServiceDep) -> Response:
    """The face of a refused attempt, if its door keeps those. Reading it is an event."""
    return Response(read_snapshot(service.store, key, event_id), media_type="image/jpeg")


def _message(fields: EventFields) -> str:
    return f"id: {fields['sequence']}\ndata: {Event(**fields).model_dump_json()}\n\n"
