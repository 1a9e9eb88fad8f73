"""For load balancers and orchestrators. No key is needed."""

from fastapi import APIRouter, Request

from kcnrc.api.access import lanes_of, service_of
from kcnrc.api.openapi import OPEN
from kcnrc.gallery.startup import check_ready

router = APIRouter(tags=["health"])


@router.get("/healthz", openapi_extra=OPEN)
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz", openapi_extra=OPEN)
async def ready(request: Request) -> dict[str, str]:
    """503, with the cause, unless the database answers and every gallery has its weights."""
    await lanes_of(request).keys(check_ready, service_of(request))
    return {"status": "ready"}
