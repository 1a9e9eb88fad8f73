from itertools import chain

import pytest

from devtools.faces import people_of
from devtools.server import Server, checked, wait_until
from devtools.video import MEDIAMTX, RtspServer, shown, write_video
from tests.cameras.site import Site, assert_clean_log
from tests.conftest import needs


@pytest.fixture(scope="session")
def clips(face_sets):
    return people_of(face_sets / "clips")


@pytest.fixture(scope="session")
def prints(face_sets):
    return people_of(face_sets / "prints")


@pytest.fixture(scope="module")
def service(tmp_path_factory, weights):
    with Server(tmp_path_factory.mktemp("service"), models_dir=weights) as running:
        yield running
    assert_clean_log(running)


@pytest.fixture
def site(service, new_gallery, webcam):
    """With four people enrolled, and no other camera on its service."""
    api = new_gallery(service)
    site = Site(service, api, api.gallery)
    site.set_up(webcam)
    yield site
    checked(api.delete(site.path))
    wait_until(lambda: not site.decoders())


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
