"""Starts the service's own child processes."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any


def start_child(module: str, *arguments: str | Path, **streams: Any) -> "subprocess.Popen[bytes]":
    """Runs a module without the service's settings, which hold its secrets."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("KCNRC_")}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        env=environment | {"OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # Ctrl-C is for the service, whose children end with it.
        **streams,
    )
