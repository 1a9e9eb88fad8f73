"""The ids of erased people, as keyed digests, so that no import brings them back."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, delete, insert, select

from kcnrc.store.cipher import Cipher
from kcnrc.store.people import id_digest
from kcnrc.store.tables import erased_ids, people

_AMONG = select(*erased_ids.c["id_digest", "by_admin"]).where(
    erased_ids.c.gallery == bindparam("gallery"), erased_ids.c.id_digest.in_(bindparam("digests", expanding=True))
)


def add(connection: Connection, person: int, *, by_admin: bool) -> None:
    """Call it while the person's row is still there."""
    gallery, digest = connection.execute(select(*people.c["gallery", "id_digest"]).where(people.c.key == person)).one()
    _forget(connection, gallery, digest)
    connection.execute(insert(erased_ids), {"gallery": gallery, "id_digest": digest, "by_admin": by_admin})


def among(connection: Connection, cipher: Cipher, gallery: int, ids: Collection[str]) -> dict[str, bool]:
    """Those of the ids that were erased, each with whether an admin did it."""
    wanted = {id_digest(cipher, gallery, person_id): person_id for person_id in ids}
    found = connection.execute(_AMONG, {"gallery": gallery, "digests": list(wanted)})
    return {wanted[digest]: by_admin for digest, by_admin in found}


def remove(connection: Connection, cipher: Cipher, gallery: int, person_id: str) -> None:
    _forget(connection, gallery, id_digest(cipher, gallery, person_id))


def _forget(connection: Connection, gallery: int, digest: bytes) -> None:
    connection.execute(delete(erased_ids).where(erased_ids.c.gallery == gallery, erased_ids.c.id_digest == digest))
