import asyncio
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from devtools.server import ADMIN_KEY, free_port
from kcnrc import AsyncClient, Client
from kcnrc.errors import Conflict, InvalidInput, NotFound, Unauthenticated, Unavailable
from tests.helpers import face


def test_results_and_errors_are_typed(server, classic, orl, orl_folder):
    until = datetime(2999, 1, 1, tzinfo=UTC)
    with Client(server.url, ADMIN_KEY, gallery=classic.gallery) as client:
        enrolled = client.enroll(
            "a/b", orl_folder / "s1/1.pgm", groups=["x"], metadata={"k": 1}, valid_until=until, active=True
        )
        assert client.identify(orl[0][0]).person.metadata == client.verify("a/b", orl[0][0]).person.metadata == {"k": 1}
        assert client.person("a/b").valid_until == until
        client.enroll("a/b", orl[0][0], valid_until=None)
        assert client.update_person("a/b", name="n").valid_until is None
        assert client.people(search="A/").total == client.model().people == client.reload_model().faces == 1
        assert client.events(decision="match", until=until).total == 2
        assert client.export_person("a/b").faces[0].id == enrolled.faces[0].id
        with pytest.raises(Conflict) as refused:
            client.enroll("other", orl[0][0])
        assert (refused.value.code, refused.value.extra["matches"]) == ("lookalike", "a/b")
        with pytest.raises(InvalidInput):
            client.erase_face("a/b", "..")
        assert client.erase_face("a/b", enrolled.faces[0].id).faces == 1
        client.erase_person("a/b")
        with pytest.raises(NotFound):
            client.person("a/b")


def test_the_async_client(server):
    async def work():
        async with AsyncClient(server.url, ADMIN_KEY, gallery="async") as admin:
            await admin.create_gallery("async", features="vectors")
            await admin.update_gallery("async", threshold=0.5)
            await admin.enroll("a", vectors=[face(1)])
            key = await admin.create_key("door", "door", galleries=["async"])
            async with AsyncClient(server.url, key.key) as door:
                answers = await asyncio.gather(*(door.identify(vectors=[face(n)]) for n in (1, 2)))
                await admin.revoke_key(key.id)
                with pytest.raises(Unauthenticated):
                    await door.identify(vectors=[face(1)])
            assert key.id in [one.id for one in (await admin.keys()).items]
            assert (await admin.delete_gallery("async")).faces == 1
        return [answer.decision for answer in answers]

    assert asyncio.run(work()) == ["match", "unknown"]


def test_only_what_is_safe_is_retried():
    class Busy(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(503)
            self.send_header("Retry-After", "0")
            self.end_headers()

    paths = []
    with HTTPServer(("127.0.0.1", 0), Busy) as busy, Client(f"http://127.0.0.1:{busy.server_port}", "key") as client:
        threading.Thread(target=busy.serve_forever, args=(0.01,)).start()
        try:
            for call in (
                lambda: client.identify(b"x"),
                lambda: client.create_key("n", "door"),
                lambda: client.enroll("a", b"x"),
            ):
                with pytest.raises(Unavailable):
                    call()
        finally:
            busy.shutdown()
    assert paths == ["/v1/identify", "/v1/keys", *["/v1/enroll"] * 3]
    with (
        Client(f"http://127.0.0.1:{free_port()}", "key", retries=0) as client,
        pytest.raises(Unavailable, match="did not answer"),
    ):
        client.model()
