"""Sends one unlock to an HTTP controller."""

import asyncio
import ssl
from contextlib import aclosing
from typing import Any

import httpx

from kcnrc.doors.locks.presets import Command, command_for
from kcnrc.doors.locks.sending import ANSWER_WITHIN_S, Deadline, NotUnlocked, limit_retransmission, too_late
from kcnrc.plumbing.passwords import auth_for
from kcnrc.schemas.locks import Unlock
from kcnrc.schemas.placeholders import Values

_LONGEST_REPLY = 65_536
_UNREACHED = "the controller was not ready"
_HINTS = {401: "; check the credentials", 403: "; check the user's rights", 404: "; check the address and `output`"}


class HttpControllers:
    """Uses httpx's bare transport, which follows no redirect, takes no proxy, keeps no cookie and logs no URL."""

    def __init__(self) -> None:
        self._tls = {verify: httpx.create_ssl_context(verify) for verify in (True, False)}
        httpx.AsyncHTTPTransport(self._tls[True])  # The first one imports httpcore, which nobody should wait for.

    async def unlock(self, lock: Unlock, values: Values, deadline: Deadline) -> int:
        """Returns the HTTP status. Each call connects anew: a kept connection may be dead, and nothing is retried."""
        command = command_for(lock, values)
        timer = _Timer(deadline)
        try:
            async with (
                aclosing(timer),
                httpx.AsyncHTTPTransport(self._tls[lock.verify_tls]) as transport,
                timer.timeout,
                aclosing(await _authenticated(transport, lock, command, timer)) as reply,
            ):
                return await _confirmed(reply, command)
        except TimeoutError:
            if timer.is_sent:
                raise NotUnlocked(f"The controller did not answer within {ANSWER_WITHIN_S} s.") from None
            raise too_late(_UNREACHED) from None
        except httpx.ConnectError as error:
            raise NotUnlocked(_why_unconnected(error)) from None
        except httpx.HTTPError as error:
            raise NotUnlocked(f"The controller's answer broke off or is malformed ({type(error).__name__}).") from None


class _Timer:
    """Follows a call's steps. Connecting and sending end at the deadline; only an answer may take longer."""

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._connection: Any = None
        self.timeout = asyncio.timeout(deadline.seconds_left(_UNREACHED))
        self.is_sent = False

    async def note(self, step: str, info: dict[str, Any]) -> None:
        if step.endswith("connect_tcp.complete"):
            self._connection = info["return_value"]
        elif step.endswith("connect_tcp.started"):
            self._allow(self._deadline.seconds_left(_UNREACHED), is_sent=False)
        elif step.endswith("send_request_headers.started"):
            await self._deadline.check_still_allowed()
            self._allow(left := self._deadline.seconds_left(_UNREACHED), is_sent=False)
            limit_retransmission(self._connection.get_extra_info("socket"), left)
        elif step.endswith("receive_response_headers.started"):
            self._allow(ANSWER_WITHIN_S, is_sent=True)

    async def aclose(self) -> None:
        """Closes the connection, which httpcore leaves open if a TLS handshake is cancelled."""
        if self._connection:
            await self._connection.aclose()

    def _allow(self, seconds: float, *, is_sent: bool) -> None:
        if not self.timeout.expired():
            self.is_sent = is_sent
            self.timeout.reschedule(asyncio.get_running_loop().time() + seconds)


async def _authenticated(
    transport: httpx.AsyncHTTPTransport, lock: Unlock, command: Command, timer: _Timer
) -> httpx.Response:
    given = httpx.URL(lock.url or "")
    url = given.copy_with(userinfo=b"", port=given.port or command.default_port, raw_path=command.target.encode())
    headers = {"user-agent": "kcnrc", "accept": "*/*", "accept-encoding": "identity"} | command.headers
    if lock.token:
        headers["authorization"] = f"Bearer {lock.token}"
    request = httpx.Request(
        command.method, url, headers=headers, content=command.body, extensions={"trace": timer.note}
    )
    if lock.auth == "basic":
        basic = httpx.BasicAuth(given.username, given.password)
        return await transport.handle_async_request(next(basic.auth_flow(request)))
    reply = await transport.handle_async_request(request)
    if reply.status_code != 401 or not given.userinfo:
        return reply
    await reply.aclose()
    reply.request = request
    if (auth := auth_for(reply, given, allow_basic=lock.auth is None)) is None:
        raise NotUnlocked("The controller answered HTTP 401, and asks for another kind of `auth`.", 401)
    request = next(flow := auth.auth_flow(request))
    if isinstance(auth, httpx.DigestAuth):
        try:
            request = flow.send(reply)
        except KeyError, ValueError, NotImplementedError, StopIteration:
            raise NotUnlocked("The controller asks for a kind of Digest that is not supported.", 401) from None
    return await transport.handle_async_request(request)


async def _confirmed(reply: httpx.Response, command: Command) -> int:
    status = reply.status_code
    if not reply.is_success:
        hint = "; redirects are not followed" if reply.is_redirect else _HINTS.get(status, "")
        raise NotUnlocked(f"The controller answered HTTP {status}{hint}.", status)
    if command.confirms:
        body = b""
        async for chunk in reply.aiter_raw():
            if len(body := body + chunk) > _LONGEST_REPLY:
                break
        if not command.confirms(body):
            raise NotUnlocked(
                f"The controller answered HTTP {status}, but not that it unlocked; "
                "check the type, `output` and the user's rights.",
                status,
            )
    return status


def _why_unconnected(error: BaseException | None) -> str:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        return "The controller's certificate is not trusted; `verify_tls` false accepts a self-signed one."
    return "TLS with the controller failed." if error else "The controller cannot be reached; check its address."
