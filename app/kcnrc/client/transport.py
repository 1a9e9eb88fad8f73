"""Sends calls, retries only where that is safe, and turns failures into kcnrc's errors."""

import asyncio
import inspect
import os
import ssl
import time
from collections.abc import Callable, Coroutine
from functools import cache, update_wrapper
from typing import Any, ClassVar, Self, cast, get_args

import httpx
from pydantic import BaseModel, ValidationError

from kcnrc.client.calls import Call, Calls
from kcnrc.errors import InvalidInput, KcnrcError, Unauthenticated, Unavailable, from_status
from kcnrc.schemas.common import Problem

DEFAULT_URL = "http://127.0.0.1:8000"
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_FIRST_PAUSE_S = 0.25
Outcome = httpx.Response | httpx.RequestError


class _Base(Calls):
    _connect: ClassVar[Any]

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        gallery: str | None = None,
        timeout: float = 30,
        retries: int = 2,
        verify: ssl.SSLContext | None = None,
    ) -> None:
        """`url` and `key` default to KCNRC_URL and KCNRC_KEY. `timeout` is in seconds, for each try."""
        self._url = (url or os.environ.get("KCNRC_URL") or DEFAULT_URL).rstrip("/")
        self._gallery, self._retries = gallery, retries
        if not (key := (key or os.environ.get("KCNRC_KEY", "")).strip()):
            raise Unauthenticated("missing_key", "No key was given, and KCNRC_KEY is not set.")
        options = {"headers": {"X-API-Key": key.encode()}, "timeout": timeout}
        if self._url.startswith("http://"):
            # Without certificates to load it starts sooner, and no proxy from the environment sees faces in the clear.
            options |= {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False}
        elif self._url.startswith("https://"):
            options |= {"verify": verify or True}
        else:
            raise InvalidInput("bad_url", "The service's URL must begin with http:// or https://.")
        try:
            self._http = self._connect(base_url=f"{self._url}/v1/", **options)
        except httpx.InvalidURL as error:
            raise InvalidInput("bad_url", f"The service's URL is not valid: {error}") from None

    def _request[M: BaseModel | bytes](self, call: Call[M]) -> httpx.Request:
        query = {name: value for name, value in ({"gallery": self._gallery} | call.query).items() if value is not None}
        request: httpx.Request = self._http.build_request(call.method, call.path, params=query, **call.content)
        return request

    def _pause[M: BaseModel | bytes](self, call: Call[M], outcome: Outcome, tries: int) -> float | None:
        """Seconds before the next try, or None for no more. An attempt at a door that may have arrived is final."""
        failed = isinstance(outcome, httpx.RequestError) or outcome.status_code in (502, 503, 504)
        if (
            call.only_now
            or tries > self._retries
            or not (isinstance(outcome, _NEVER_SENT) or (failed and call.repeatable))
        ):
            return None
        asked = outcome.headers.get("retry-after", "") if isinstance(outcome, httpx.Response) else ""
        return float(min(int(asked), 10) if asked.isdecimal() else _FIRST_PAUSE_S * 2 ** (tries - 1))

    def _result[M: BaseModel | bytes](self, call: Call[M], outcome: Outcome) -> M:
        if isinstance(outcome, httpx.RequestError):
            code = "timeout" if isinstance(outcome, httpx.TimeoutException) else "unreachable"
            raise Unavailable(
                code, f"{self._url} did not answer: {str(outcome) or type(outcome).__name__}"
            ) from outcome
        try:
            if outcome.is_success:
                kind: Any = call.result
                return cast(M, outcome.content if kind is bytes else kind.model_validate_json(outcome.content))
            problem = Problem.model_validate_json(outcome.content)
        except ValidationError:
            kind = KcnrcError if outcome.is_success else from_status(outcome.status_code)
            raise kind(
                "unexpected_reply", f"{self._url} answered HTTP {outcome.status_code}, but not as kcnrc does."
            ) from None
        raise from_status(outcome.status_code)(problem.code, problem.detail, **problem.model_extra or {})


class Client(_Base):
    """May be shared among threads."""

    _connect = httpx.Client

    @staticmethod
    @cache
    def _sending[M: BaseModel | bytes](build: Callable[..., Call[M]]) -> Callable[..., M]:
        def method(self: Client, /, *args: Any, **kwargs: Any) -> M:
            call, tries = build(self, *args, **kwargs), 0
            while True:
                try:
                    outcome = self._http.send(self._request(call))
                except httpx.RequestError as error:
                    outcome = error
                if (pause := self._pause(call, outcome, tries := tries + 1)) is None:
                    return self._result(call, outcome)
                time.sleep(pause)

        return _described(method, build)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base):
    _connect = httpx.AsyncClient

    @staticmethod
    @cache
    def _sending[M: BaseModel | bytes](build: Callable[..., Call[M]]) -> Callable[..., Coroutine[Any, Any, M]]:
        async def method(self: AsyncClient, /, *args: Any, **kwargs: Any) -> M:
            call, tries = build(self, *args, **kwargs), 0
            while True:
                try:
                    outcome = await self._http.send(self._request(call))
                except httpx.RequestError as error:
                    outcome = error
                if (pause := self._pause(call, outcome, tries := tries + 1)) is None:
                    return self._result(call, outcome)
                await asyncio.sleep(pause)

        return _described(method, build)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _described[F: Callable[..., Any]](method: F, build: Callable[..., Any]) -> F:
    """So that help() and editors show the call's own name, arguments and result."""
    own = inspect.signature(build)
    vars(method)["__signature__"] = own.replace(return_annotation=get_args(own.return_annotation)[0])
    update_wrapper(method, build)
    return method
