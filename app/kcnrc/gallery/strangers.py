"""Samples of strangers at the user's own doors, from which a threshold can be justified."""

from kcnrc.auth.callers import Caller
from kcnrc.errors import Conflict, InvalidInput
from kcnrc.gallery.features import Features
from kcnrc.gallery.live import GalleryChanged, retrying
from kcnrc.gallery.models import Models
from kcnrc.gallery.probes import Upload, check_length
from kcnrc.gallery.reading import Needs
from kcnrc.schemas.galleries import StrangerSamples
from kcnrc.store import galleries, strangers
from kcnrc.store.database import Database
from kcnrc.store.encrypted import Store


def add(store: Store, features: Features, models: Models, caller: Caller, upload: Upload) -> StrangerSamples:
    def work(caller: Caller) -> StrangerSamples:
        gallery = caller.gallery
        matcher = models.live(gallery).ready(gallery, exact_if_small=False).matcher
        if matcher is None:
            raise Conflict("empty_gallery", "Enrol someone before adding strangers' samples.")
        readings = features.read_frames(caller.gallery, upload, caller.rotation, Needs())
        vectors = [reading.vector for reading in readings if reading.vector is not None]
        if not vectors:
            raise InvalidInput("no_face", "image: none shows a face that the door would judge.")
        check_length(vectors[0], len(matcher.space.centre))
        with store.database.write() as connection:
            if galleries.latest(connection, gallery).epoch != gallery.epoch:
                raise GalleryChanged
            strangers.add(connection, store.cipher, gallery.row_id, vectors)
            caller.record(connection, "strangers.added", samples=len(vectors))
            return StrangerSamples(added=len(vectors), total=strangers.count(connection, gallery.row_id))

    return retrying(store.database, caller, work)


def remove_all(database: Database, caller: Caller) -> StrangerSamples:
    with database.write() as connection:
        strangers.remove_all(connection, caller.gallery.row_id)
        caller.record(connection, "strangers.erased")
    database.scrub()
    return StrangerSamples(added=0, total=0)
