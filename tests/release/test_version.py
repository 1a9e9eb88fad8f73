import re
from pathlib import Path

from packaging.version import Version
from typer.testing import CliRunner

from kcnrc import __version__
from kcnrc.cli.main import app

CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
SECTIONS = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", CHANGELOG, re.MULTILINE | re.DOTALL))


def test_the_command_prints_the_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"kcnrc {__version__}\n")


def test_the_changelog_opens_with_this_version():
    newest, previous, *_ = SECTIONS
    assert newest == ("Unreleased" if Version(__version__).is_devrelease else __version__)
    assert Version(__version__) > Version(previous)


def test_each_upgrade_opens_with_what_can_stop_a_door():
    *upgrades, _first_release = SECTIONS.values()
    assert upgrades
    for text in upgrades:
        assert "can stop a door" in re.split(r"^[-|#]", text, flags=re.MULTILINE)[0]
