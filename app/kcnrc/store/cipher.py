"""Encryption at rest: AES-256-GCM under data keys, which the database holds sealed by the secret."""

import hashlib
import hmac
import os
from collections.abc import Sequence
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection, delete, insert, select

from kcnrc.errors import Unavailable
from kcnrc.store import tables

_KEY_BYTES, _NONCE_BYTES = 32, 12
_HEADER_BYTES = 1 + _NONCE_BYTES


class Damaged(Unavailable):
    def __init__(self) -> None:
        super().__init__("stored_data_damaged", "A stored record is damaged; restore it from a backup.")


class Cipher:
    """A sealed value is the data key's number (one byte), a nonce, and the ciphertext with its tag."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        """The first key makes digests; the others encrypt, the newest last."""
        self._keys = list(keys)
        self._ciphers = [AESGCM(key) for key in keys[1:]]

    @classmethod
    def unlock(cls, connection: Connection, secret: str) -> Self:
        """Opens the database's keyring, creating it on the first start."""
        row = connection.execute(select(tables.keyring)).one_or_none()
        if row is None:
            cipher = cls([os.urandom(_KEY_BYTES), os.urandom(_KEY_BYTES)])
            cipher.store(connection, secret)
            return cipher
        try:
            ring = cls._from_secret(secret, row.salt).open(row.sealed, b"keyring")
        except Unavailable:
            detail = "The secret is not the one that this database was made with; check KCNRC_SECRET_KEY."
            raise Unavailable("wrong_secret", detail) from None
        return cls([ring[start : start + _KEY_BYTES] for start in range(0, len(ring), _KEY_BYTES)])

    def store(self, connection: Connection, secret: str) -> None:
        salt = os.urandom(16)
        sealed = self._from_secret(secret, salt).seal(b"".join(self._keys), b"keyring")
        connection.execute(delete(tables.keyring))
        connection.execute(insert(tables.keyring).values(salt=salt, sealed=sealed))

    def seal(self, plain: bytes, context: bytes) -> bytes:
        """`context` binds the value to its place, so that it cannot be moved to another."""
        nonce = os.urandom(_NONCE_BYTES)
        return bytes([len(self._ciphers) - 1]) + nonce + self._ciphers[-1].encrypt(nonce, plain, context)

    def open(self, sealed: bytes, context: bytes) -> bytes:
        try:
            return self._ciphers[sealed[0]].decrypt(sealed[1:_HEADER_BYTES], sealed[_HEADER_BYTES:], context)
        except (InvalidTag, IndexError, ValueError, TypeError):
            raise Damaged from None

    def digest(self, value: bytes) -> bytes:
        """For finding equal values, without letting anyone test guesses against the database."""
        return hmac.digest(self._keys[0], value, "sha256")[:20]

    @classmethod
    def _from_secret(cls, secret: str, salt: bytes) -> Self:
        key = hashlib.scrypt(os.fsencode(secret), salt=salt, n=2**14, r=8, p=1, dklen=_KEY_BYTES)
        return cls([b"", key])


def is_initialised(connection: Connection) -> bool:
    return connection.execute(select(tables.keyring.c.key)).first() is not None
