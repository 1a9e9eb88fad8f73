"""The limit on a request's head, with the bytes handed to the protocol in chosen pieces."""

import asyncio
import re
import socket
from itertools import pairwise

import uvicorn
from hypothesis import example, given, settings
from hypothesis import strategies as st
from uvicorn.server import ServerState

from kcnrc.api.protocol import StrictHttp

LIMIT = 64 * 2**10
CHUNKED = b"POST /chunked HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
EARLIER = [
    b"GET / HTTP/1.1\r\nHost: x\r\n\r\n",
    b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 7\r\n\r\na\r\n\r\nbc",
    b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n" + b"x" * 100_000,
    CHUNKED + b"1\r\na\r\n" * 12_000 + b"0\r\nX: y\r\n\r\n",
]
splits = st.lists(st.integers(-5, 5) | st.integers(LIMIT - 5, LIMIT + 5) | st.integers(-LIMIT, 3 * LIMIT), max_size=4)


def head(size):
    return b"GET /last HTTP/1.1\r\nHost: x\r\nX: ".ljust(size - 4, b"a") + b"\r\n\r\n"


def served(earlier, last, cuts):
    """The paths of the requests that the application got whole. `cuts` count from the start of `last`."""
    paths = []

    async def app(scope, receive, send):
        while (message := await receive()).get("more_body"):
            pass
        if message["type"] == "http.request":
            paths.append(scope["path"])
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    async def run(ours):
        config, state = uvicorn.Config(app, ws="none", log_config=None, proxy_headers=False), ServerState()
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.connect_accepted_socket(lambda: StrictHttp(config, state, {}), ours)
        data = earlier + last
        for start, end in pairwise([0, *sorted(max(0, len(earlier) + cut) for cut in cuts), len(data)]):
            protocol.data_received(data[start:end])
        while state.tasks:
            await asyncio.wait(set(state.tasks))
        transport.close()

    ours, theirs = socket.socketpair()
    with theirs:
        asyncio.run(run(ours))
    return paths


@settings(max_examples=150)
@given(st.lists(st.sampled_from(EARLIER), max_size=2), st.sampled_from([LIMIT, LIMIT + 1, 200_000]), splits)
@example([], LIMIT + 1, [])
def test_the_limit_is_exact_however_the_bytes_are_split_or_pipelined(earlier, size, cuts):
    paths = served(b"".join(earlier), head(size), cuts)
    assert len(paths) == len(earlier) + (size <= LIMIT)


@given(st.sampled_from([b"0\r\nX: %b\r\n\r\n", b"1;%b\r\na\r\n0\r\n\r\n"]), st.sampled_from([60_000, 66_000]), splits)
def test_trailers_and_chunk_extensions_have_the_same_limit(ending, size, cuts):
    assert bool(served(CHUNKED + b"1\r\na\r\n", ending % (b"a" * size), cuts)) == (size < LIMIT)


def test_a_large_head_in_one_write_is_answered_400_after_earlier_requests(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
        replies = b""
        while b"alive" not in replies:
            received = connection.recv(1000)
            assert received, replies
            replies += received
        connection.sendall(head(LIMIT + 1))
        assert re.findall(rb"HTTP/1.1 (\d+)", replies + connection.recv(1000)) == [b"200", b"400"]
