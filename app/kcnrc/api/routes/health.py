"""For load balancers and orchestrators. No key is needed."""

from contextlib import suppress

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from kcnrc.api.access import NeedsKey, sent_key
from kcnrc.api.pools import with_database_timeout
from kcnrc.api.route import new_router
from kcnrc.doors import management
from kcnrc.errors import Unavailable

router = new_router("", "health")


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz")
async def ready(request: Request) -> dict[str, str]:
    """503, with the cause, unless the database answers and takes writes, and every gallery has its weights."""
    await with_database_timeout(request.app.state.service.check_ready)
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """For Prometheus. With an `auditor` or `admin` key, they include the figures of the doors in its galleries."""
    service, doors = request.app.state.service, []
    if sent_key(request):
        with suppress(Unavailable):  # The service's own figures matter most while the database is down.
            await NeedsKey("auditor").check(request)
            doors = await with_database_timeout(lambda: management.visible_to(service.store, request.scope["caller"]))
    return Response(service.metrics.as_text({door.id for door in doors}), media_type=CONTENT_TYPE_PLAIN_0_0_4)
