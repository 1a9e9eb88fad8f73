import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from devtools.server import wait_until
from kcnrc.errors import Unavailable
from kcnrc.vision import default_weights, weights
from kcnrc.vision.cards import BUILT_IN, EmbedderCard, WeightsCard
from kcnrc.vision.embedders import NetworkEmbedder

CONTENT = b"weights" * 50_000


@pytest.fixture
def hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    (folder / "good").write_bytes(CONTENT)
    (folder / "cut").write_bytes(CONTENT[:-1])
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def card(*urls):
    return WeightsCard(file="net.onnx", sha256=hashlib.sha256(CONTENT).hexdigest(), urls=urls)


def test_the_checksum_picks_among_addresses(hub, tmp_path):
    path = weights.download(card(f"{hub}/absent", f"{hub}/cut", f"{hub}/good"), [tmp_path])
    assert list(tmp_path.iterdir()) == [path] == [weights.find(card(), [tmp_path])]


def test_a_failed_download_leaves_nothing_and_says_why(hub, tmp_path):
    with pytest.raises(Unavailable, match=r"HTTP 404.*wrong checksum"):
        weights.download(card(f"{hub}/absent", f"{hub}/cut"), [tmp_path])
    assert not list(tmp_path.iterdir())


def test_a_start_waits_little_for_a_silent_host_and_the_download_goes_on(hub, tmp_path, monkeypatch):
    class OneFile:
        urls = ()

        def pull(self, _, download=True):
            if not weights.find(card(), [tmp_path]):
                weights.download(card(*self.urls * download), [tmp_path])

    monkeypatch.setattr(default_weights, "_WAIT_AT_START_S", 0.1)
    catalogue = OneFile()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        catalogue.urls = (f"http://127.0.0.1:{silent.getsockname()[1]}/", f"{hub}/good")
        defaults = default_weights.DefaultWeights(catalogue)
        defaults.get(download=True)
        assert defaults.missing
    wait_until(lambda: not defaults.missing)


def test_a_read_only_folder_is_passed_over(hub, tmp_path):
    (tmp_path / "fixed").mkdir(mode=0o555)
    assert weights.download(card(f"{hub}/good"), [tmp_path / "fixed", tmp_path / "spare"]).parent.name == "spare"


def test_damaged_weights_are_an_error_not_an_absence(tmp_path):
    (tmp_path / "net.onnx").write_bytes(b"other")
    with pytest.raises(Unavailable, match="damaged"):
        weights.find(card(), [tmp_path])


def test_a_network_that_miscomputes_is_refused(weights):
    sface = EmbedderCard.read(BUILT_IN / "sface.toml")
    with pytest.raises(Unavailable, match="check"):
        NetworkEmbedder(sface.model_copy(update={"std": 128, "mean": 128}), weights / sface.file)


def test_a_network_that_cannot_compile_gives_the_runtimes_cause(weights):
    sface = EmbedderCard.read(BUILT_IN / "sface.toml")
    with pytest.raises(Unavailable, match=r"OpenVINO: .*dimension"):
        NetworkEmbedder(sface.model_copy(update={"input_px": 64}), weights / sface.file)
