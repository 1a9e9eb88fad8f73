"""Encryption at rest: AES-256-GCM under a data key, which is stored encrypted with the secret."""

import hashlib
import hmac
import os
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection, delete, insert, select

from kcnrc.errors import Unavailable
from kcnrc.store import tables

_KEY_BYTES, _NONCE_BYTES = 32, 12
_SALT = select(tables.keyring.c.salt)
_FORMAT = b"\1"
_HEADER_BYTES = len(_FORMAT) + _NONCE_BYTES


class Damaged(Unavailable):
    def __init__(self) -> None:
        super().__init__("stored_data_damaged", "A stored record is damaged; restore it from a backup.")


class Cipher:
    """Encrypts values as a format byte, a nonce, and the ciphertext with its tag."""

    def __init__(self, digest_key: bytes, data_key: bytes, salt: bytes = b"") -> None:
        self._digest_key, self._data_key, self._aes = digest_key, data_key, AESGCM(data_key)
        self._salt = salt  # Of the keyring that these keys came from.

    def __reduce__(self) -> tuple[type[Self], tuple[bytes, ...]]:
        """For a worker, which gets the keys through a pipe."""
        return type(self), (self._digest_key, self._data_key, self._salt)

    @classmethod
    def unlock(cls, connection: Connection, secret: str) -> Self:
        """Opens the database's keyring, creating it on the first start."""
        row = connection.execute(select(tables.keyring)).one_or_none()
        if row is None:
            cipher = cls(os.urandom(_KEY_BYTES), os.urandom(_KEY_BYTES))
            cipher.store(connection, secret)
            return cipher
        try:
            ring = cls._from_secret(secret, row.salt).decrypt(row.sealed, b"keyring")
        except Unavailable:
            detail = "The secret is not the one that this database was made with; check KCNRC_SECRET_KEY."
            raise Unavailable("wrong_secret", detail) from None
        return cls(ring[:_KEY_BYTES], ring[_KEY_BYTES:], row.salt)

    @property
    def installation(self) -> str:
        """Names the installation: it is the same on every replica, and after any restore or change of secret."""
        return self.digest(b"").hex()[:12]

    def with_new_data_key(self) -> Self:
        return type(self)(self._digest_key, os.urandom(_KEY_BYTES))

    def check_current(self, connection: Connection) -> None:
        """Raises if the keyring has changed, as for a replica that was cut off during a rotation or a restore."""
        if connection.scalar(_SALT) != self._salt:
            raise Unavailable("secret_changed", "The database's secret has changed; restart with the new one.")

    def store(self, connection: Connection, secret: str) -> None:
        salt = self._salt = os.urandom(16)
        encrypted = self._from_secret(secret, salt).encrypt(self._digest_key + self._data_key, b"keyring")
        connection.execute(delete(tables.keyring))
        connection.execute(insert(tables.keyring).values(salt=salt, sealed=encrypted))

    def encrypt(self, plain: bytes, context: bytes) -> bytes:
        """Encrypts a value and binds it to `context`, so that it cannot be moved to another row."""
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + self._aes.encrypt(nonce, plain, context)

    def decrypt(self, encrypted: bytes, context: bytes) -> bytes:
        if encrypted[:1] != _FORMAT:
            raise Damaged
        try:
            return self._aes.decrypt(encrypted[1:_HEADER_BYTES], encrypted[_HEADER_BYTES:], context)
        except InvalidTag, ValueError, TypeError:
            raise Damaged from None

    def digest(self, value: bytes) -> bytes:
        """A keyed hash, for finding equal values without letting anyone test guesses against the database."""
        return hmac.digest(self._digest_key, value, "sha256")[:20]

    @classmethod
    def _from_secret(cls, secret: str, salt: bytes) -> Self:
        key = hashlib.scrypt(os.fsencode(secret), salt=salt, n=2**14, r=8, p=1, dklen=_KEY_BYTES)
        return cls(b"", key)


def is_initialised(connection: Connection) -> bool:
    return connection.execute(select(tables.keyring.c.key)).first() is not None
