"""Builds the FastAPI application around an open service."""

from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial

from fastapi import FastAPI

from kcnrc import __version__
from kcnrc.api import openapi, problems, routes
from kcnrc.api.bodies import Bodies
from kcnrc.api.compreface import collection, recognition
from kcnrc.api.middleware import Envelope
from kcnrc.api.pools import new_pools
from kcnrc.service.upkeep import Upkeep
from kcnrc.service.wiring import Service


def create_app(service: Service, is_stopping: Callable[[], bool] = lambda: False) -> FastAPI:
    """The application closes the service when it stops. Event streams end once `is_stopping`."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(service.database), closing(service.workers), Upkeep(service).running(), ExitStack() as stack:
            for pool in app.state.pools.values():
                stack.callback(pool.shutdown, cancel_futures=True)
            yield

    app = FastAPI(
        title="kcnrc",
        version=__version__,
        description="Face identification for access control. Only the decision `match` may open a door.",
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service, app.state.pools, app.state.bodies = service, new_pools(), Bodies()
    app.state.is_stopping = is_stopping
    for module in (*routes.MODULES, recognition, collection):
        app.include_router(module.router)
    app.add_middleware(Envelope, metrics=service.metrics)
    problems.install(app)
    app.openapi = partial(openapi.document, app)  # type: ignore[method-assign]
    return app
