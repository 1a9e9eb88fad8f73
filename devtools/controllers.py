"""Mock door controllers on loopback, which follow their makers' documented protocols."""

import base64
import hashlib
import json
import secrets
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, quote, urlsplit
from urllib.request import parse_http_list, parse_keqv_list
from xml.etree import ElementTree

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

USER, PASSWORD, TOKEN = "installer", "hunter2@/secret", "bearer-secret"
AXIS_DOOR, UNIFI_DOOR = "Axis-accc8e25:1550808050.5957", "0ed545f8-2fcd"
Reply = tuple[int, str]


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    time: float  # Monotonic.

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query))


def shelly(request: Request) -> Reply:
    query = request.query
    if request.path == "/rpc/Switch.Set" and (query["id"], query["on"]) == ("0", "true") and "toggle_after" in query:
        return 200, '{"was_on": false}'
    return 500, '{"code": -105, "message": "not found"}'


def two_n(request: Request) -> Reply:
    if (request.path, request.query) == ("/api/switch/ctrl", {"switch": "1", "action": "trigger"}):
        return 200, '{"success": true}'
    return 200, '{"success": false, "error": {"code": 12, "param": "switch"}}'


def axis(request: Request) -> Reply:
    expected = "POST", "/vapix/doorcontrol", {"tdc:AccessDoor": {"Token": AXIS_DOOR}}
    if (request.method, request.path, json.loads(request.body)) == expected:
        return 200, "{}"
    return 400, '{"Fault": "env:Sender", "FaultCode": "ter:NotFound"}'


def unifi(request: Request) -> Reply:
    is_right = (request.method, request.path) == ("PUT", f"/api/v1/developer/doors/{UNIFI_DOOR}/unlock")
    return 200, json.dumps({"code": "SUCCESS" if is_right else "CODE_NOT_EXISTS"})


def hikvision(request: Request) -> Reply:
    command = ElementTree.fromstring(request.body).findtext("{*}cmd")
    is_right = (request.method, request.path, command) == ("PUT", "/ISAPI/AccessControl/RemoteControl/door/1", "open")
    return 200, f"<ResponseStatus><statusCode>{1 if is_right else 4}</statusCode></ResponseStatus>"


def self_signed(folder: Path) -> Path:
    """Writes a certificate for 127.0.0.1 and its key to one PEM file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=loopback")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, folder / "loopback.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + private)
    return file


class Controller:
    """`requests` are all that arrived, and `calls` those with the right credentials, which `answer` is given."""

    def __init__(
        self,
        answer: Callable[[Request], Reply] = lambda _: (200, "ok"),
        *,
        auth: str | None = None,  # `basic`, `bearer`, or Digest's algorithm: `MD5` or `SHA-256`.
        before_challenge: Callable[[], object] = lambda: None,
        certificate: Path | None = None,
    ) -> None:
        self.answer, self._auth, self._before_challenge = answer, auth, before_challenge
        self.requests: list[Request] = []
        self.calls: list[Request] = []
        self._nonce = secrets.token_hex(8)
        methods = {f"do_{name}": lambda handler: self._handle(handler) for name in ("GET", "POST", "PUT", "PATCH")}
        quiet = {"protocol_version": "HTTP/1.1", "log_message": lambda *_: None}
        self._server = ThreadingHTTPServer(
            ("127.0.0.1", 0), type("Handler", (BaseHTTPRequestHandler,), methods | quiet)
        )
        self._server.socket.listen(128)
        self._server.handle_error = lambda *_: None  # The service hangs up on replies that it does not need.
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        user = f"{USER}:{quote(PASSWORD, safe='')}@" if auth not in (None, "bearer") else ""
        self.url = f"{'https' if certificate else 'http'}://{user}127.0.0.1:{self._server.server_port}"

    def _handle(self, handler: BaseHTTPRequestHandler) -> None:
        body = handler.rfile.read(int(handler.headers.get("content-length", 0)))
        self.requests.append(request := Request(handler.command, handler.path, handler.headers, body, time.monotonic()))
        if self._is_authorised(request):
            self.calls.append(request)
            status, text = self.answer(request)
        else:
            self._before_challenge()
            status, text = 401, ""
        digest = f'Digest realm="door", qop="auth", nonce="{self._nonce}", algorithm={self._auth}'
        with suppress(OSError):
            handler.send_response(status)
            if status == 401:
                challenges = {"basic": 'Basic realm="door"', "bearer": "Bearer"}
                handler.send_header("WWW-Authenticate", challenges.get(self._auth or "", digest))
            if 300 <= status < 400:
                handler.send_header("Location", "/elsewhere")
            handler.send_header("Content-Length", str(len(text.encode())))
            handler.end_headers()
            handler.wfile.write(text.encode())

    def _is_authorised(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self._auth is None:
            return True
        if self._auth == "bearer":
            return (scheme, given) == ("Bearer", TOKEN)
        if self._auth == "basic":
            return (scheme, given) == ("Basic", base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode())
        if scheme != "Digest":
            return False

        def digest(*parts: str) -> str:
            return hashlib.new(self._auth.replace("-", ""), ":".join(parts).encode()).hexdigest()

        fields = parse_keqv_list(parse_http_list(given))
        secret, call = digest(USER, "door", PASSWORD), digest(request.method, request.target)
        return fields["response"] == digest(secret, self._nonce, fields["nc"], fields["cnonce"], "auth", call)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
