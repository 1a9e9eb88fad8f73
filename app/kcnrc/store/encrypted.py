"""An open database, with the cipher that its contents need."""

from dataclasses import dataclass

from kcnrc.store.cipher import Cipher
from kcnrc.store.database import Database


@dataclass(frozen=True)
class Store:
    database: Database
    cipher: Cipher
