"""The audit trail: as pages, as CSV, and live."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse

from kcnrc.api.access import EventsKey, authorise, lanes_of, service_of
from kcnrc.errors import KcnrcError
from kcnrc.gallery import audit
from kcnrc.schemas.common import Page
from kcnrc.schemas.events import Event, EventFilter, EventPaging
from kcnrc.spreadsheets import BYTE_ORDER_MARK, csv_text

router = APIRouter(prefix="/v1/events", tags=["events"])
Filter = Annotated[EventFilter, Query()]
_POLL_S = 0.25
_POLLS_A_KEEP_ALIVE = 40


@router.get("")
async def list_events(request: Request, key: EventsKey, wanted: Annotated[EventPaging, Query()]) -> Page[Event]:
    """Newest first."""
    return await lanes_of(request).admin(audit.page, service_of(request), key, wanted)


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}})
async def export_events(request: Request, key: EventsKey, wanted: Filter) -> StreamingResponse:
    """All that match, oldest first, as CSV."""
    service, lane = service_of(request), lanes_of(request).admin
    chosen = await lane(audit.selection, service, key, wanted)

    def batch_after(sequence: int) -> tuple[str, int | None]:
        found, sequence = audit.after(service, chosen, sequence)
        return csv_text(event.model_dump(mode="json").values() for event in found), sequence if len(
            found
        ) == audit.BATCH else None

    async def rows() -> AsyncIterator[str]:
        yield BYTE_ORDER_MARK + csv_text([Event.model_fields])
        sequence: int | None = 0
        while sequence is not None:
            text, sequence = await lane(batch_after, sequence)
            await authorise(request, "admin")
            yield text

    return StreamingResponse(rows(), 200, {"Content-Disposition": 'attachment; filename="events.csv"'}, "text/csv")


@router.get("/stream", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
async def follow_events(
    request: Request,
    key: EventsKey,
    wanted: Filter,
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**63)] = None,
) -> StreamingResponse:
    """Server-sent events, from now on or from after `Last-Event-ID`. Ends when the key is revoked."""
    service, lane = service_of(request), lanes_of(request).admin
    chosen = await lane(audit.selection, service, key, wanted)
    start = await lane(audit.newest_sequence, service) if last_event_id is None else last_event_id

    async def messages() -> AsyncIterator[str]:
        yield f"id: {start}\n\n"  # So that a client which reconnects before its first event misses none.
        sequence, polls = start, 0
        while not request.app.state.is_stopping():
            try:
                found, sequence = await lane(audit.after, service, chosen, sequence)
                if (await authorise(request, "admin"))[0].galleries != key.galleries:
                    return
            except KcnrcError:
                return
            if found or polls % _POLLS_A_KEEP_ALIVE == 0:
                yield "".join(f"id: {one.sequence}\ndata: {one.model_dump_json()}\n\n" for one in found) or ":\n\n"
            polls += 1
            await asyncio.sleep(0 if len(found) == audit.BATCH else _POLL_S)

    return StreamingResponse(messages(), 200, {"X-Accel-Buffering": "no"}, "text/event-stream")
