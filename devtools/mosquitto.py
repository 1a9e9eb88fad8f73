"""A real mosquitto on loopback, and a client that listens to it."""

import getpass
import os
import shutil
import subprocess
import threading
from pathlib import Path
from typing import Self
from urllib.parse import quote

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from devtools.controllers import PASSWORD, USER
from devtools.server import free_port, is_listening, wait_until


class Mosquitto:
    """It asks for a password, keeps nothing over a restart, and lets nobody use topics under `forbidden/`."""

    def __init__(self, folder: Path, certificate: Path | None = None) -> None:
        self.port, self.certificate, self._folder = free_port(), certificate, folder
        self.url = f"{'mqtts' if certificate else 'mqtt'}://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}"
        subprocess.run([self.program("mosquitto_passwd"), "-c", "-b", folder / "passwords", USER, PASSWORD], check=True)
        (folder / "rights").write_text(f"user {USER}\ntopic deny forbidden/#\ntopic readwrite #\n")
        lines = [f"user {getpass.getuser()}", f"password_file {folder / 'passwords'}", f"acl_file {folder / 'rights'}"]
        lines += ["queue_qos0_messages true", f"listener {self.port} 127.0.0.1"]  # As some other brokers do.
        lines += [f"certfile {certificate}", f"keyfile {certificate}"] if certificate else []
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    @staticmethod
    def program(name: str = "mosquitto") -> str | None:
        return shutil.which(name, path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")

    def start(self) -> None:
        with (self._folder / "mosquitto.log").open("ab") as log:
            self.process = subprocess.Popen([self.program(), "-c", self._folder / "mosquitto.conf"], stderr=log)
        wait_until(lambda: is_listening(self.port))

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Listener:
    """Subscribes to every topic. With `session`, the broker keeps messages for it while it is away."""

    def __init__(self, broker: Mosquitto, session: str = "") -> None:
        self.messages: list[MQTTMessage] = []
        self._port = broker.port
        self.client = Client(CallbackAPIVersion.VERSION2, session, clean_session=not session)
        self.client.username_pw_set(USER, PASSWORD)
        if broker.certificate:
            self.client.tls_set(str(broker.certificate))

    def on(self, topic: str) -> list[bytes]:
        return [message.payload for message in self.messages if message.topic == topic]

    def last(self, topic: str) -> bytes | None:
        return (self.on(topic) or [None])[-1]

    def __enter__(self) -> Self:
        messages, subscribed = self.messages, threading.Event()
        self.client.on_message = lambda _client, _data, message: messages.append(message)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.connect("127.0.0.1", self._port)
        self.client.subscribe("#", qos=1)
        self.client.loop_start()
        wait_until(subscribed.is_set)
        return self

    def __exit__(self, *_: object) -> None:
        self.client.disconnect()
        self.client.loop_stop()
