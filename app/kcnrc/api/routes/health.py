"""For load balancers and orchestrators. No key is needed."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from kcnrc.api.access import promptly, service_of
from kcnrc.api.openapi import OPEN
from kcnrc.gallery.startup import check_ready

router = APIRouter(tags=["health"])


@router.get("/healthz", openapi_extra=OPEN)
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz", openapi_extra=OPEN)
async def ready(request: Request) -> dict[str, str]:
    """503, with the cause, unless the database answers and takes writes, and every gallery has its weights."""
    await promptly(request, check_ready, service_of(request))
    return {"status": "ready"}


@router.get("/metrics", openapi_extra=OPEN, response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """For Prometheus. They name no person, key or gallery."""
    return Response(generate_latest(service_of(request).metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
