from contextlib import ExitStack
from itertools import chain

import pytest

from devtools.faces import people_of
from devtools.server import Server, checked, wait_until
from devtools.video import MEDIAMTX, PASSWORD, RtspServer, shown, write_video
from tests.conftest import needs


class Site:
    """A service with four people enrolled, and a door `front`."""

    def __init__(self, server):
        self.server, self.api = server, server.api

    def change(self, **fields):
        return checked(self.api.patch("/v1/doors/front", json=fields))

    def watch(self, url):
        self.change(camera={"url": url})
        self.wait_for("live")

    def status(self):
        return checked(self.api.get("/v1/doors/front"))["camera_status"]

    def wait_for(self, state, seconds=30):
        return wait_until(lambda: (status := self.status())["state"] == state and status, seconds)

    def events(self, kind):
        return checked(self.api.get("/v1/events", params={"type": kind, "door": "front"}))["items"][::-1]

    def decisions(self):
        return [(event["decision"], event["person_id"]) for event in self.events("identify")]

    def replay(self, video):
        visits = checked(self.api.post("/v1/doors/front/try", content=video.read_bytes()))["visits"]
        return [(visit["decision"], visit["person_id"]) for visit in visits]


@pytest.fixture(scope="session")
def clips(face_sets):
    return people_of(face_sets / "clips")


@pytest.fixture(scope="session")
def prints(face_sets):
    return people_of(face_sets / "prints")


@pytest.fixture
def new_site(tmp_path, weights, webcam):
    with ExitStack() as stack:

        def start(replica=False, **settings):
            server = stack.enter_context(Server(tmp_path, models_dir=weights, **settings))
            if not replica:
                for name in ("0001", "0003", "0005", "0007"):
                    server.api.enroll(name, *webcam[name][:2])
                checked(server.api.post("/v1/doors", json={"id": "front"}))
            return Site(server)

        yield start
    for log in tmp_path.glob("*.log"):
        assert "Traceback" not in log.read_text()
        assert PASSWORD not in log.read_text()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def rtsp(tmp_path):
    needs(MEDIAMTX, "mediamtx")
    with RtspServer(tmp_path, "digest") as server:
        yield server


@pytest.fixture
def film(tmp_path):
    """Makes a video of scenes, each of which is photos and seconds."""

    def make(*scenes, codec="libx264", suffix="mp4"):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{suffix}"
        return write_video(path, chain(*(shown(*scene) for scene in scenes)), codec)

    return make
