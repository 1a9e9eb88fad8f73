"""Sends calls, retries only where that is safe, and turns failures into kcnrc's errors."""

import asyncio
import inspect
import os
import ssl
import time
from collections.abc import Callable, Coroutine
from functools import update_wrapper
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast, get_args

import httpx
from pydantic import BaseModel, ValidationError

from kcnrc.client import calls
from kcnrc.client.calls import Call
from kcnrc.errors import InvalidInput, KcnrcError, Unauthenticated, Unavailable, from_status
from kcnrc.schemas.common import Problem

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])
M = TypeVar("M", bound=BaseModel | bytes)
DEFAULT_URL = "http://127.0.0.1:8000"
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_FIRST_PAUSE_S = 0.25
Outcome = httpx.Response | httpx.RequestError


class _Base:
    _http: Any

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
            self._connect(base_url=f"{self._url}/v1/", **options)
        except httpx.InvalidURL as error:
            raise InvalidInput("bad_url", f"The service's URL is not valid: {error}") from None

    def _connect(self, **options: Any) -> None:
        raise NotImplementedError

    def _request(self, call: Call[M]) -> httpx.Request:
        query = {name: value for name, value in ({"gallery": self._gallery} | call.query).items() if value is not None}
        request: httpx.Request = self._http.build_request(call.method, call.path, params=query, **call.content)
        return request

    def _pause(self, call: Call[M], outcome: Outcome, tries: int) -> float | None:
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

    def _result(self, call: Call[M], outcome: Outcome) -> M:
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


def _blocking(build: Callable[P, Call[M]]) -> Callable[Concatenate["Client", P], M]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> M:
        call, tries = build(*args, **kwargs), 0
        while True:
            try:
                outcome = self._http.send(self._request(call))
            except httpx.RequestError as error:
                outcome = error
            if (pause := self._pause(call, outcome, tries := tries + 1)) is None:
                return self._result(call, outcome)
            time.sleep(pause)

    return _described(method, build)


def _awaiting(build: Callable[P, Call[M]]) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, M]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> M:
        call, tries = build(*args, **kwargs), 0
        while True:
            try:
                outcome = await self._http.send(self._request(call))
            except httpx.RequestError as error:
                outcome = error
            if (pause := self._pause(call, outcome, tries := tries + 1)) is None:
                return self._result(call, outcome)
            await asyncio.sleep(pause)

    return _described(method, build)


def _described(method: F, build: Callable[..., Any]) -> F:
    """So that help() and editors show the call's own name and arguments."""
    own = inspect.signature(build)
    self = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    vars(method)["__signature__"] = own.replace(
        parameters=[self, *own.parameters.values()], return_annotation=get_args(own.return_annotation)[0]
    )
    update_wrapper(method, build)
    return method


class Client(_Base):
    """May be shared among threads."""

    identify = _blocking(calls.identify)
    verify = _blocking(calls.verify)
    enroll = _blocking(calls.enroll)
    people = _blocking(calls.people)
    person = _blocking(calls.person)
    groups = _blocking(calls.groups)
    access = _blocking(calls.access)
    follow_roster = _blocking(calls.follow_roster)
    face_image = _blocking(calls.face_image)
    update_person = _blocking(calls.update_person)
    restrict_person = _blocking(calls.restrict_person)
    export_person = _blocking(calls.export_person)
    erase_person = _blocking(calls.erase_person)
    erase_face = _blocking(calls.erase_face)
    model = _blocking(calls.model)
    reload_model = _blocking(calls.reload_model)
    galleries = _blocking(calls.galleries)
    create_gallery = _blocking(calls.create_gallery)
    update_gallery = _blocking(calls.update_gallery)
    delete_gallery = _blocking(calls.delete_gallery)
    doors = _blocking(calls.doors)
    door = _blocking(calls.door)
    create_door = _blocking(calls.create_door)
    update_door = _blocking(calls.update_door)
    delete_door = _blocking(calls.delete_door)
    preview_door = _blocking(calls.preview_door)
    try_door = _blocking(calls.try_door)
    unlock_door = _blocking(calls.unlock_door)
    schedules = _blocking(calls.schedules)
    schedule = _blocking(calls.schedule)
    create_schedule = _blocking(calls.create_schedule)
    update_schedule = _blocking(calls.update_schedule)
    delete_schedule = _blocking(calls.delete_schedule)
    lockdown = _blocking(calls.lockdown)
    start_lockdown = _blocking(calls.start_lockdown)
    lift_lockdown = _blocking(calls.lift_lockdown)
    keys = _blocking(calls.keys)
    create_key = _blocking(calls.create_key)
    revoke_key = _blocking(calls.revoke_key)
    events = _blocking(calls.events)
    export_events = _blocking(calls.export_events)
    snapshot = _blocking(calls.snapshot)
    create_webhook = _blocking(calls.create_webhook)
    delete_webhook = _blocking(calls.delete_webhook)

    def _connect(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base):
    identify = _awaiting(calls.identify)
    verify = _awaiting(calls.verify)
    enroll = _awaiting(calls.enroll)
    people = _awaiting(calls.people)
    person = _awaiting(calls.person)
    groups = _awaiting(calls.groups)
    access = _awaiting(calls.access)
    follow_roster = _awaiting(calls.follow_roster)
    face_image = _awaiting(calls.face_image)
    update_person = _awaiting(calls.update_person)
    restrict_person = _awaiting(calls.restrict_person)
    export_person = _awaiting(calls.export_person)
    erase_person = _awaiting(calls.erase_person)
    erase_face = _awaiting(calls.erase_face)
    model = _awaiting(calls.model)
    reload_model = _awaiting(calls.reload_model)
    galleries = _awaiting(calls.galleries)
    create_gallery = _awaiting(calls.create_gallery)
    update_gallery = _awaiting(calls.update_gallery)
    delete_gallery = _awaiting(calls.delete_gallery)
    doors = _awaiting(calls.doors)
    door = _awaiting(calls.door)
    create_door = _awaiting(calls.create_door)
    update_door = _awaiting(calls.update_door)
    delete_door = _awaiting(calls.delete_door)
    preview_door = _awaiting(calls.preview_door)
    try_door = _awaiting(calls.try_door)
    unlock_door = _awaiting(calls.unlock_door)
    schedules = _awaiting(calls.schedules)
    schedule = _awaiting(calls.schedule)
    create_schedule = _awaiting(calls.create_schedule)
    update_schedule = _awaiting(calls.update_schedule)
    delete_schedule = _awaiting(calls.delete_schedule)
    lockdown = _awaiting(calls.lockdown)
    start_lockdown = _awaiting(calls.start_lockdown)
    lift_lockdown = _awaiting(calls.lift_lockdown)
    keys = _awaiting(calls.keys)
    create_key = _awaiting(calls.create_key)
    revoke_key = _awaiting(calls.revoke_key)
    events = _awaiting(calls.events)
    export_events = _awaiting(calls.export_events)
    snapshot = _awaiting(calls.snapshot)
    create_webhook = _awaiting(calls.create_webhook)
    delete_webhook = _awaiting(calls.delete_webhook)

    def _connect(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
