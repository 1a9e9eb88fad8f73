"""A scratch PostgreSQL cluster on loopback, and PgBouncer before it."""

import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import psycopg

from devtools.server import free_port, is_listening, wait_until


class Postgres:
    @staticmethod
    def programs() -> Path | None:
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        return initdb and Path(initdb).resolve().parent

    @staticmethod
    def pgbouncer() -> str | None:
        return shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")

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

    @contextmanager
    def pooled(self, settings: dict[str, str], mode: str) -> Iterator[dict[str, str]]:
        """The same database through PgBouncer, with its defaults but for the pool mode."""
        port = free_port()
        (users := self._folder / "users.txt").write_text('"kcnrc" ""\n')
        (config := self._folder / f"{port}.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\npool_mode = {mode}\n"
        )
        with subprocess.Popen([self.pgbouncer(), "--quiet", config], user=self._user) as process:
            try:
                wait_until(lambda: is_listening(port))
                yield settings | {"database_url": settings["database_url"].replace(f":{self._port}/", f":{port}/")}
            finally:
                process.kill()

    def _run(self, program: str, *arguments: str) -> None:
        command = [self.programs() / program, "--pgdata", self._folder / "data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self._folder, stdout=subprocess.DEVNULL)
