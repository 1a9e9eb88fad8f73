"""For load balancers and orchestrators. No key is needed."""

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from kcnrc.api.pools import with_database_timeout
from kcnrc.api.route import new_router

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
    """For Prometheus. They name doors, but no person, key or gallery."""
    return Response(generate_latest(request.app.state.service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
