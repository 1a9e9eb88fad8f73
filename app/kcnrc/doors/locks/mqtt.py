"""The connection to the MQTT broker. Nothing that it is given waits for a broker that is away."""

import asyncio
import logging
import secrets
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from kcnrc.doors.locks.sending import (
    ANSWER_WITHIN_S,
    SEND_WITHIN_S,
    Deadline,
    NotUnlocked,
    limit_retransmission,
    too_late,
)
from kcnrc.errors import InvalidInput
from kcnrc.schemas.addresses import device_address
from kcnrc.settings import Settings

log = logging.getLogger(__name__)
ONLINE, OFFLINE = b"online", b"offline"
_KEEPALIVE_S = 10
_LONGEST_RECONNECT_WAIT_S = 2
_LOST = "the connection was lost"
_STALLED = "the MQTT broker did not respond"


class Broker:
    """Publishes at QoS 0 in a clean session: paho and brokers keep anything stronger, and send it again later."""

    def __init__(self, url: str, settings: Settings, status_topic: str = "") -> None:
        try:
            address = urlsplit(device_address(url, ("mqtt", "mqtts")))
        except ValueError as error:
            raise InvalidInput("bad_setting", f"KCNRC_MQTT_URL: {error}.") from None
        self.prefix, self.status_topic = settings.mqtt_prefix, status_topic or f"{settings.mqtt_prefix}/status"
        self.on_connected: Callable[[], None] = lambda: None
        self.on_message: Callable[[MQTTMessage], None] = lambda _: None
        self._awaited: dict[asyncio.Future[None], Hashable] = {}
        self._awaited_lock = threading.Lock()
        self._trouble: str | None = None
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, f"kcnrc{secrets.token_hex(8)}", protocol=MQTTProtocolVersion.MQTTv5
        )
        if address.username:
            client.username_pw_set(unquote(address.username), address.password and unquote(address.password))
        if is_tls := address.scheme == "mqtts":
            try:
                client.tls_set_context(ssl.create_default_context(cafile=settings.mqtt_ca_file))
            except ssl.SSLError:
                raise InvalidInput("bad_setting", "KCNRC_MQTT_CA_FILE: holds no PEM certificate.") from None
        elif settings.mqtt_ca_file:
            raise InvalidInput("bad_setting", "KCNRC_MQTT_CA_FILE: needs a KCNRC_MQTT_URL that starts with mqtts://.")
        client.will_set(self.status_topic, OFFLINE, retain=True)
        client.reconnect_delay_set(1, _LONGEST_RECONNECT_WAIT_S)
        client.suppress_exceptions = True  # One would end paho's thread, and with it all reconnecting.
        client.on_socket_open, client.on_connect, client.on_message = self._opened, self._connected, self._received
        client.on_connect_fail = self._not_connected
        client.on_disconnect = lambda *_: self._note_trouble(_LOST)
        client.on_subscribe = lambda _client, _data, packet_id, *_: self._arrived(packet_id)
        port = address.port or (8883 if is_tls else 1883)
        client.connect_async(address.hostname or "", port, _KEEPALIVE_S, clean_start=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._client.loop_start()
        try:
            yield
        finally:
            self._client.on_disconnect = None
            self._client.disconnect(ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message"))
            self._client.loop_stop()

    def is_connected(self) -> bool:
        return self._trouble is None and self._client.is_connected()

    def subscribe(self, *topics: str) -> None:
        """Until the connection ends."""
        self._client.subscribe([(topic, 0) for topic in topics])

    def retain(self, topic: str, payload: bytes) -> None:
        """An empty payload removes the topic."""
        self._client.publish(topic, payload, retain=True)

    async def send(self, topic: str, payload: bytes, deadline: Deadline) -> None:
        """Publishes before the deadline or never, and returns once the broker has passed the message on."""
        if not self.is_connected():
            raise NotUnlocked(f"Not sent: the MQTT broker is not connected ({self._trouble or 'still connecting'}).")
        # A stalled broker would act on the message when it wakes, so it must first answer a subscription.
        try:
            await self._exchange(lambda: self._client.subscribe(topic)[1], deadline.seconds_left(_STALLED))
        except TimeoutError:
            raise too_late(_STALLED) from None
        await deadline.check_still_allowed()

        def publish() -> Hashable:
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            properties.MessageExpiryInterval = 1  # Some brokers keep even QoS 0 for a subscriber that is away.
            deadline.seconds_left(_STALLED)
            self._client.publish(topic, payload, properties=properties)
            return topic, payload

        try:  # QoS 0 has no acknowledgement, but the subscription brings the message back.
            await self._exchange(publish, ANSWER_WITHIN_S)
        except TimeoutError:
            raise NotUnlocked(
                "The MQTT broker did not confirm the message; its user must be allowed to write and read the topic."
            ) from None

    async def _exchange(self, ask: Callable[[], Hashable], seconds: float) -> None:
        """`ask` sends something, and returns what identifies its answer."""
        answer: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        try:
            with self._awaited_lock:
                self._awaited[answer] = ask()
            await asyncio.wait_for(answer, seconds)
        finally:
            with self._awaited_lock:
                self._awaited.pop(answer, None)

    def _arrived(self, identity: Hashable) -> None:
        with self._awaited_lock:
            if answer := next((one for one, awaited in self._awaited.items() if awaited == identity), None):
                del self._awaited[answer]
                answer.get_loop().call_soon_threadsafe(lambda: None if answer.done() else answer.set_result(None))

    def _opened(self, _client: Client, _data: Any, connection: Any) -> None:
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            limit_retransmission(connection, SEND_WITHIN_S)

    def _connected(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._note_trouble(f"it refused: {str(reason).lower()}")
            return
        log.info("Connected to the MQTT broker.")
        self.on_connected()
        self._trouble = None
        self.subscribe(self.status_topic)
        self.retain(self.status_topic, ONLINE)

    def _not_connected(self, *_: Any) -> None:
        is_untrusted = isinstance(sys.exception(), ssl.SSLCertVerificationError)  # paho calls this while handling it.
        self._note_trouble(
            "its certificate is not trusted; see KCNRC_MQTT_CA_FILE" if is_untrusted else "it cannot be reached"
        )

    def _note_trouble(self, trouble: str) -> None:
        """Logs each change. The lost connection that follows a refusal does not hide it."""
        if self._trouble is None or trouble not in (self._trouble, _LOST):
            self._trouble = trouble
            log.warning("The MQTT broker is not connected: %s.", trouble)

    def _received(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.topic == self.status_topic and message.payload != ONLINE:
            self.retain(self.status_topic, ONLINE)  # That was another replica's last will.
        if not message.retain:
            self._arrived((message.topic, bytes(message.payload)))
        self.on_message(message)
