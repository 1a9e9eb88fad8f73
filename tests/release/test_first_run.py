"""The first things that a new user does, with no network and so no weights."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from devtools import demo, sample_photos
from devtools.faces import packaged_orl
from devtools.server import ADMIN_KEY, Server

README = Path(__file__).parents[2] / "README.md"


def test_the_readmes_first_example_ends_in_a_match(tmp_path):
    sample_photos.write(tmp_path / "photos", packaged_orl())
    with Server(tmp_path) as server:
        for command in re.findall("^curl .*", README.read_text("utf-8"), re.MULTILINE):
            local = command.replace("localhost:8000", server.url).replace("$KCNRC_KEY", ADMIN_KEY)
            reply = subprocess.run(f"{local} --noproxy '*'", shell=True, cwd=tmp_path, capture_output=True).stdout
    assert (json.loads(reply)["decision"], json.loads(reply)["person"]["id"]) == ("match", "e1042")


@pytest.mark.slow
def test_the_demo_admits_its_people_and_nobody_else(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("KCNRC_OFFLINE", "true")
    monkeypatch.setenv("KCNRC_MODELS_DIR", str(tmp_path))
    demo.main()
    printed = capsys.readouterr().out
    assert int(re.search(r"genuine attempts matched: (\d+)", printed)[1]) >= 24
    assert "someone else" not in printed
    assert re.findall(r"The door decided: match (\w+)", printed) == ["s6", "s11"]
