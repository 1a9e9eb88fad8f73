"""Adds faces to a person: all that is usable, with the person's fields, or nothing."""

import numpy as np
from sqlalchemy import Connection

from kcnrc.arrays import Floats
from kcnrc.engine.grouping import all_linked
from kcnrc.engine.kernels import unit_rows
from kcnrc.errors import Conflict, InvalidInput
from kcnrc.gallery.live import GalleryChanged
from kcnrc.gallery.people import changed
from kcnrc.gallery.probes import Upload, check_length, read_for_enrolment
from kcnrc.gallery.service import Caller, Service
from kcnrc.gallery.snapshot import Snapshot, settings_of
from kcnrc.gallery.startup import CLASSIC_NOTICE
from kcnrc.gallery.verdicts import TOO_CLOSE
from kcnrc.reasons import ADVICE
from kcnrc.schemas.people import EnrolFields, EnrolledFace, Enrolment, PersonFields, Rejection
from kcnrc.store import faces, galleries, people
from kcnrc.store.faces import NewFace
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.people import PersonRow

_HIGHEST_LOOKALIKE_RATE = 0.001  # A loose budget at the door should not turn new staff away.


def enrol(service: Service, caller: Caller, upload: Upload, fields: EnrolFields) -> Enrolment:
    return service.retrying(caller, lambda caller: _enrol(service, caller, upload, fields))


def _enrol(service: Service, caller: Caller, upload: Upload, fields: EnrolFields) -> Enrolment:
    gallery, cipher = caller.gallery, service.cipher
    features = service.features(gallery)
    upload.check_kind(service.pipeline(gallery))
    sources = upload.images or [vector.tobytes() for vector in upload.unit_vectors()]
    digests = [cipher.digest(source) for source in sources]
    with service.database.read() as connection:
        _, had = _person_and_faces(service, connection, gallery, fields.person_id)
    usable, rejected = _read(service, gallery, upload, digests, skip=set(had))
    if len(rejected) == len(digests):
        raise _nothing_usable(rejected)

    live = service.live(gallery)
    live.ready(gallery, exact_if_small=False)
    with service.database.write() as connection:
        latest = service.reread(gallery, connection)
        stored, has = _person_and_faces(service, connection, gallery, fields.person_id)
        settled = (latest.epoch, service.features(latest), latest.settings) == (
            gallery.epoch,
            features,
            gallery.settings,
        )
        if not settled or not (had.keys() & set(digests)) <= has.keys():
            raise GalleryChanged
        updates = {name: value for name, value in fields.given().items() if name in PersonFields.model_fields}
        person = changed(stored or PersonRow(fields.person_id), updates, caller.key)
        new = [face for digest, face in usable.items() if digest not in has]
        if new:
            _check(
                service,
                connection,
                latest,
                live.current(latest),
                person,
                [face.vector for face in new],
                fields,
            )
        if not fields.dry_run and (new or person != stored):
            if latest.pipeline is None:
                galleries.change(
                    connection, gallery.key, features=features, pipeline=service.catalogue.version(features)
                )
            if person != stored:
                person = people.save(connection, cipher, gallery.key, person)
            ids = faces.add(connection, cipher, gallery.key, person.key, new)
            caller.record(connection, "person.enrolled", person.key, faces=ids, fields=sorted(updates))

    added = {face.source_digest: None if fields.dry_run else face.id for face in new}
    every = has | added
    return Enrolment(
        person_id=person.id,
        features=features,
        faces=[
            EnrolledFace(id=every[digest], index=index, new=digest in added and digests.index(digest) == index)
            for index, digest in enumerate(digests)
            if digest in every
        ],
        rejected=rejected,
        notice=CLASSIC_NOTICE.format(id=gallery.id) if features == "classic" else None,
    )


def _person_and_faces(
    service: Service, connection: Connection, gallery: GalleryRow, person_id: str
) -> tuple[PersonRow | None, dict[bytes, str]]:
    person = people.find(connection, service.cipher, gallery.key, person_id)
    rows = faces.of_people(connection, [person.key]) if person else []
    return person, {face.source_digest: face.id for face in rows}


def _read(
    service: Service, gallery: GalleryRow, upload: Upload, digests: list[bytes], skip: set[bytes]
) -> tuple[dict[bytes, NewFace], list[Rejection]]:
    pipeline, settings = service.pipeline(gallery), settings_of(gallery)
    if pipeline is None:
        pairs = zip(digests, upload.unit_vectors(), strict=True)
        return {digest: NewFace(digest, vector, None) for digest, vector in pairs}, []
    usable, rejected = {}, []
    for index, digest in enumerate(digests):
        if digest in skip or digest in usable:
            continue
        try:
            reading = read_for_enrolment(pipeline.look(upload.picture(index), cropped=settings.cropped), pipeline)
        except InvalidInput as error:
            rejected.append(Rejection.model_validate({"index": index, "reason": error.code, "detail": error.detail}))
            continue
        if reading.complaint:
            rejected.append(Rejection(index=index, reason=reading.complaint, detail=ADVICE[reading.complaint]))
        elif reading.sighting and reading.vector is not None:
            crop = reading.sighting.face.crop_jpeg() if settings.store_crops else None
            usable[digest] = NewFace(digest, reading.vector, crop)
    return usable, rejected


def _nothing_usable(rejected: list[Rejection]) -> InvalidInput:
    first = rejected[0]
    detail = f"image: {ADVICE[first.reason]}" if first.reason in ADVICE else first.detail
    return InvalidInput(first.reason, detail, rejected=[one.model_dump() for one in rejected])


def _check(
    service: Service,
    connection: Connection,
    gallery: GalleryRow,
    snapshot: Snapshot,
    person: PersonRow,
    vectors: list[Floats],
    fields: EnrolFields,
) -> None:
    """Runs while this request alone may write, so that two requests cannot both enrol one face."""
    settings = settings_of(gallery)
    if snapshot.census.faces and snapshot.matcher is None:
        raise GalleryChanged
    if snapshot.matcher:
        check_length(vectors[0], len(snapshot.matcher.space.centre))
        threshold = snapshot.threshold(settings, min(settings.false_accept_rate, _HIGHEST_LOOKALIKE_RATE))
        for vector in vectors if threshold and not fields.allow_lookalike else []:
            ranking = snapshot.matcher.ranking(vector)
            bar = max(threshold or 1, ranking.pop(person.key, 0.0) - TOO_CLOSE)
            if rivals := [key for key, score in ranking.items() if score > bar]:
                other = people.by_keys(connection, service.cipher, rivals[:1])[rivals[0]]
                detail = (
                    "image: this face already matches the person named in `matches`. Enrol it under that id, "
                    "or send allow_lookalike=true if they are different people."
                )
                raise Conflict("lookalike", detail, matches=other.id)
    if not fields.allow_mismatch:
        check_one_person(service, connection, gallery, person, vectors)


def check_one_person(
    service: Service, connection: Connection, gallery: GalleryRow, person: PersonRow, vectors: list[Floats]
) -> None:
    if vectors and (prior := service.prior(gallery)):
        earlier = faces.vectors_of_person(connection, service.cipher, person.key) if person.key else []
        rows = unit_rows(np.array(earlier + vectors))
        if not all_linked(rows @ rows.T >= prior.mismatch_cosine, known=max(len(earlier), 1)):
            detail = (
                "image: this face is clearly not the one in this id's other photos. "
                "Check person_id, or send allow_mismatch=true."
            )
            raise Conflict("mismatch", detail)
