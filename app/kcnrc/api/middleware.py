"""What happens around every request: an id, safe headers, a log line and a metric."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kcnrc.api.problems import problem
from kcnrc.plumbing.logs import request_id
from kcnrc.plumbing.metrics import Metrics

log = logging.getLogger("kcnrc.requests")
_PLAIN_ID = re.compile(rb"[A-Za-z0-9_.-]{1,64}")
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_POLLED = ("/healthz", "/readyz", "/metrics")


class Envelope:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        # Servers decode %2F into a slash before routing, which would split an id in two.
        scope["path"] = scope["raw_path"].decode(errors="replace")
        given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        own_id = given if _PLAIN_ID.fullmatch(given) else secrets.token_hex(8).encode()
        request_id.set(own_id.decode())
        started, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS, (b"x-request-id", own_id)]
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except Exception:
            if status:
                raise
            log.exception("A request failed.")
            reply = problem(500, "internal_error", "Something went wrong inside the service; its log says what.")
            await reply(scope, receive, send_with_headers)
        finally:
            self._record(scope, status, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "other")  # The pattern: a path may hold a person's id.
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._metrics.requests.labels(method, route, status).observe(seconds)
        if route not in _POLLED:
            fields = {"status": status, "ms": round(seconds * 1e3, 1), "key_id": scope.get("key_id")}
            fields["client"] = (scope["client"] or [None])[0]
            log.info("%s %s %d", method, route, status, extra={"fields": fields})
