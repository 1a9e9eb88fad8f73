"""uvicorn's HTTP protocol, with the limits on a request's head that it lacks."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_HEAD_S = 10
_HEAD_BYTES = 64 * 2**10
_BLANK_LINE = b"\r\n\r\n"  # Ends a head, and a chunked body's trailers.
_OVERLAP = len(_BLANK_LINE) - 1


class StrictHttp(HttpToolsProtocol):
    _head_timer: asyncio.TimerHandle | None = None
    _head_bytes = 0  # Of the unfinished head, trailers or chunk header.
    _last_bytes = b""
    _in_body = False
    # What the parser found in the piece that it was last given.
    _advanced = False
    _body_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        """Feeds the parser pieces that fit the limit and end where a head may, as it reports no positions."""
        if self.cycle is None or self.cycle.response_complete:
            self._await_head()
        start, data = len(self._last_bytes), self._last_bytes + data  # A blank line may span two reads.
        self._last_bytes = data[-_OVERLAP:]
        while start < len(data) and not self.transport.is_closing():
            if self._head_bytes >= _HEAD_BYTES:
                self._refuse_head()
                return
            end = min(len(data), start + _HEAD_BYTES - self._head_bytes)
            blank_line = data.rfind(_BLANK_LINE, max(0, start - _OVERLAP), end)
            if blank_line >= 0:
                end = blank_line + len(_BLANK_LINE)
            self._advanced, self._body_bytes = False, 0
            super().data_received(data[start:end])
            if self._advanced:
                self._head_bytes = 0 if blank_line >= 0 else end - start - self._body_bytes
            else:
                self._head_bytes += end - start
            start = end

    def on_headers_complete(self) -> None:
        self._in_body = self._advanced = True
        self._stop_waiting()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._advanced = True
        self._body_bytes += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body, self._advanced = False, True
        self._stop_waiting()
        super().on_message_complete()
        if self.cycle and self.cycle.response_complete:  # The rest of a refused body has come.
            self._await_head()

    def _refuse_head(self) -> None:
        """Closes the connection, with a 400 unless that could be taken for the answer to another request."""
        if self._in_body and (self.pipeline or self.cycle.response_started):
            self.transport.close()
        elif not self._in_body and self.cycle and not self.cycle.response_complete:
            self.shutdown()  # Closes once the earlier requests are answered.
        else:
            self.send_400_response("The request's head or trailers are over the limit of 64 KiB.")

    def _await_head(self) -> None:
        if self._head_timer is None:
            self._head_timer = self.loop.call_later(_HEAD_S, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._head_timer:
            self._head_timer.cancel()
            self._head_timer = None
