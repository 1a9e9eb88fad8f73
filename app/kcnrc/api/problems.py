"""Every error leaves as an RFC 9457 problem document, which never repeats the input."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from kcnrc.api.compreface import wire
from kcnrc.errors import KcnrcError, NotFound
from kcnrc.schemas.common import invalid_fields

MEDIA_TYPE = "application/problem+json"
_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}  # Python renamed these in 3.13.


def problem(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None, **extra: Any
) -> JSONResponse:
    title = _TITLES.get(status) or HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "code": code, "detail": detail}
    return JSONResponse(body | extra, status, headers, MEDIA_TYPE)


def reply_for(request: Request, error: KcnrcError) -> JSONResponse:
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        408: {"Connection": "close"},
        429: {"Retry-After": str(error.extra.get("retry_after"))},
        503: {"Retry-After": "1"},
    }.get(error.status)
    if request.scope["path"].startswith(wire.PREFIX):
        return wire.error_reply(error, headers)
    return problem(error.status, error.code, error.detail, headers, **error.extra)


def install(app: FastAPI) -> None:
    @app.exception_handler(KcnrcError)
    async def known(request: Request, error: KcnrcError) -> JSONResponse:
        return reply_for(request, error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return reply_for(request, invalid_fields(error.errors()))

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> JSONResponse:
        code, detail = HTTPStatus(error.status_code).name.lower(), f"{error.detail}; /docs lists the routes."
        if request.scope["path"].startswith(wire.PREFIX):
            return wire.error_reply(NotFound(code, error.detail), None)
        return problem(error.status_code, code, detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, __: ClientDisconnect) -> JSONResponse:
        return problem(400, "body_cut_short", "The connection closed before the body ended.")
