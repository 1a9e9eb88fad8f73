"""`make bench`: every speed figure in docs/speed.md. Name parts to run only those."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import commands, photos, scale


def in_a_scratch_folder(work, *arguments) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work(Path(folder), *arguments)


def module(name: str) -> None:
    subprocess.run([sys.executable, "-m", name], check=True)


PARTS = {
    "stages": lambda: module("benchmarks.stages"),
    "photos": photos.main,
    "growth": lambda: in_a_scratch_folder(scale.enrolment_as_it_grows),
    "scale": scale.main,
    "soak": lambda: in_a_scratch_folder(scale.with_photos, 20_000),
    "commands": lambda: in_a_scratch_folder(commands.main),
    "site": lambda: module("benchmarks.site"),
    "cameras": lambda: module("benchmarks.cameras"),
    "engine": lambda: module("benchmarks.engine"),
}

for part in sys.argv[1:] or PARTS:
    print(f"\n== {part}", flush=True)
    PARTS[part]()
