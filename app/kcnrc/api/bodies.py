"""Reads request bodies within the stated limits."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from fastapi import Request
from starlette.datastructures import QueryParams

from kcnrc import limits
from kcnrc.api.pools import overloaded
from kcnrc.errors import InvalidInput, TooLarge, TooSlow

_GRACE_S = 5
_SLOWEST_BYTES_A_SECOND = 16_000
_UNCOUNTED_BYTES = 2**20  # A door's frame is never refused because others send large photos.
_ALL_BODIES_BYTES = 2 * limits.BODY_BYTES


class Bodies:
    """Bounds the memory that all bodies in flight take together."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def read(self, request: Request, limit: int) -> AsyncIterator[bytes]:
        too_large = TooLarge("body_too_large", f"The body is over the limit of {limit:,} bytes; send less.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        chunks, size, counted = [], 0, 0
        clock = asyncio.get_running_loop().time
        started = clock()
        try:
            try:
                async with asyncio.timeout(_GRACE_S) as deadline:
                    async for chunk in request.stream():
                        size += len(chunk)
                        if size > limit:
                            raise too_large
                        if size > _UNCOUNTED_BYTES:
                            counted += len(chunk)
                            self._held += len(chunk)
                            if self._held > _ALL_BODIES_BYTES:
                                raise overloaded()
                        chunks.append(chunk)
                        deadline.reschedule(_GRACE_S + min(clock(), started + size / _SLOWEST_BYTES_A_SECOND))
            except TimeoutError:
                detail = f"The body stalled, or came at under {_SLOWEST_BYTES_A_SECOND:,} bytes a second."
                raise TooSlow("body_too_slow", detail) from None
            body = b"".join(chunks)
            chunks.clear()
            yield body
        finally:
            self._held -= counted


def parse_json(text: bytes, name: str = "body") -> Any:
    if text.count(b",") + text.count(b"[") + text.count(b"{") > limits.JSON_VALUES:
        raise TooLarge("json_too_large", f"{name}: JSON may hold at most {limits.JSON_VALUES:,} values.")
    too_deep = InvalidInput("json_too_deep", f"{name}: JSON may nest at most {limits.JSON_DEPTH} levels deep.")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        detail = f"{name}: not valid JSON ({error.msg}, line {error.lineno}, column {error.colno})."
        raise InvalidInput("invalid_json", detail) from None
    except ValueError:
        raise InvalidInput("invalid_json", f"{name}: not valid JSON in UTF-8.") from None
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        children = (one.values() if type(one) is dict else one for one in level if type(one) in (dict, list))
        level = [child for some in children for child in some if type(child) in (dict, list)]
        if not level:
            return value
    raise too_deep


class ReadRequest(Request):
    """A request whose body has been read, and parsed if it is JSON."""

    def __init__(self, request: Request, body: bytes, parsed: Any) -> None:
        super().__init__(request.scope, request.receive)
        self._content, self._parsed = body, parsed

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Any:
        return self._parsed


class ImageBody(ABC):
    """Declares a body with images. The endpoint gets a function that parses it, to call off the event loop."""

    async def __call__(self, request: Request) -> Callable[[], Any]:
        return partial(self.parse, await request.body(), request.headers.get("content-type", ""), request.query_params)

    @abstractmethod
    def parse(self, body: bytes, content_type: str, query: QueryParams) -> Any: ...

    def field_names(self) -> Iterable[str]:
        return ()

    def openapi(self) -> dict[str, Any]:
        return {}
