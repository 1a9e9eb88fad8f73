"""A scratch PostgreSQL cluster on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Self

import psycopg

from devtools.server import free_port


class Postgres:
    @staticmethod
    def programs() -> Path | None:
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        return initdb and Path(initdb).resolve().parent

    def __enter__(self) -> Self:
        self._folder, self._port, self._numbers = Path(tempfile.mkdtemp()), free_port(), itertools.count()
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=kcnrc", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def start(self) -> None:
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "--wait", "--log", str(self._folder / "log"), "--options", options)

    def stop(self) -> None:
        """As a crash would."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self) -> dict[str, str]:
        """Settings for the service."""
        name, server = f"db{next(self._numbers)}", f"postgresql://kcnrc@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return {"database_url": f"{server}/{name}", "secret_key": "scratch-secret"}

    def _run(self, program: str, *arguments: str) -> None:
        command = [self.programs() / program, "--pgdata", self._folder / "data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self._folder, stdout=subprocess.DEVNULL)
