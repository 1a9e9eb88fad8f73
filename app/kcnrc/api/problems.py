"""Every error leaves as an RFC 9457 problem document, which never repeats the input."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from kcnrc.errors import InvalidInput, KcnrcError

MEDIA_TYPE = "application/problem+json"
_MOST_COMPLAINTS = 5
_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}  # Python renamed these in 3.13.


def invalid_fields(errors: Sequence[Mapping[str, Any]]) -> InvalidInput:
    complaints = []
    for error in errors[:_MOST_COMPLAINTS]:
        name = ".".join(str(part)[:40] for part in error["loc"] if part not in ("query", "path")) or "body"
        cause = "no such field" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
        complaints.append(f"{name.encode(errors='replace').decode()}: {cause}")
    return InvalidInput("invalid_field", "; ".join(complaints) + ".")


def problem(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None, **extra: Any
) -> JSONResponse:
    title = _TITLES.get(status) or HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "code": code, "detail": detail}
    return JSONResponse(body | extra, status, headers, MEDIA_TYPE)


def problem_for(error: KcnrcError) -> JSONResponse:
    headers = {
        401: {"WWW-Authenticate": "Bearer"},
        408: {"Connection": "close"},
        503: {"Retry-After": "1"},
    }.get(error.status)
    return problem(error.status, error.code, error.detail, headers, **error.extra)


def install(app: FastAPI) -> None:
    @app.exception_handler(KcnrcError)
    async def known(_: Request, error: KcnrcError) -> JSONResponse:
        return problem_for(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem_for(invalid_fields(error.errors()))

    @app.exception_handler(HTTPException)
    async def routing(_: Request, error: HTTPException) -> JSONResponse:
        code = HTTPStatus(error.status_code).name.lower()
        return problem(error.status_code, code, f"{error.detail}; /docs lists the routes.", error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, __: ClientDisconnect) -> JSONResponse:
        return problem(400, "body_cut_short", "The connection closed before the body ended.")

    @app.exception_handler(Exception)
    async def unexpected(_: Request, __: Exception) -> JSONResponse:
        return problem(500, "internal_error", "Something went wrong inside the service; its log says what.")
