"""Samples of strangers at the user's own doors, from which a threshold can be justified."""

from kcnrc.errors import Conflict, InvalidInput
from kcnrc.gallery.live import GalleryChanged
from kcnrc.gallery.probes import Upload, check_length, read_frames
from kcnrc.gallery.service import Caller, Service
from kcnrc.gallery.snapshot import settings_of
from kcnrc.schemas.galleries import StrangerSamples
from kcnrc.store import strangers


def add(service: Service, caller: Caller, upload: Upload) -> StrangerSamples:
    def work(caller: Caller) -> StrangerSamples:
        gallery = caller.gallery
        matcher = service.live(gallery).ready(gallery, exact_if_small=False).matcher
        if matcher is None:
            raise Conflict("empty_gallery", "Enrol someone before adding strangers' samples.")
        pipeline, cropped = service.pipeline(gallery), settings_of(gallery).cropped
        readings = read_frames(upload, pipeline, cropped=cropped, rotation_degrees=caller.key.rotation)
        vectors = [reading.vector for reading in readings if reading.vector is not None]
        if not vectors:
            raise InvalidInput("no_face", "image: none shows a face that the door would judge.")
        check_length(vectors[0], len(matcher.space.centre))
        with service.database.write() as connection:
            if service.reread(gallery, connection).epoch != gallery.epoch:
                raise GalleryChanged
            strangers.add(connection, service.cipher, gallery.key, vectors)
            caller.record(connection, "strangers.added", samples=len(vectors))
            return StrangerSamples(added=len(vectors), total=strangers.count(connection, gallery.key))

    return service.retrying(caller, work)


def remove_all(service: Service, caller: Caller) -> StrangerSamples:
    with service.database.write() as connection:
        strangers.remove_all(connection, caller.gallery.key)
        caller.record(connection, "strangers.erased")
    service.database.scrub()
    return StrangerSamples(added=0, total=0)
