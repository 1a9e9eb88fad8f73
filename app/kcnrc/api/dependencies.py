"""The service, and the parameters that several routes share."""

from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Path, Query, Request
from pydantic import BeforeValidator

from kcnrc.schemas.common import Identifier
from kcnrc.service.wiring import Service


async def _service(request: Request) -> Any:
    return request.app.state.service


ServiceDep = Annotated[Service, Depends(_service)]
# Routing sees the path still encoded, so that an id may hold a slash.
PathText = Annotated[Identifier, BeforeValidator(lambda text: unquote(text, errors="strict")), Path()]
Limit = Annotated[int, Query(ge=1, le=1000, description="Items a page.")]
