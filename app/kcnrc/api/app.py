"""Builds the FastAPI application around an open service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial

from fastapi import FastAPI

from kcnrc import __version__
from kcnrc.api import openapi, problems
from kcnrc.api.bodies import Bodies
from kcnrc.api.lanes import Lanes
from kcnrc.api.middleware import RouteOnRawPath
from kcnrc.api.routes import faces, galleries, health, people
from kcnrc.gallery.service import Service
from kcnrc.gallery.upkeep import Upkeep


def create_app(service: Service) -> FastAPI:
    """The application closes the service when it stops."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(service.database), Upkeep(service).running(), closing(app.state.lanes):
            yield

    app = FastAPI(
        title="kcnrc",
        version=__version__,
        description="Face identification for access control. Only the decision `match` may open a door.",
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service, app.state.lanes, app.state.bodies = service, Lanes(), Bodies()
    for routes in (faces, people, galleries, health):
        app.include_router(routes.router)
    app.add_middleware(RouteOnRawPath)
    problems.install(app)
    app.openapi = partial(openapi.document, app)  # type: ignore[method-assign]
    return app
