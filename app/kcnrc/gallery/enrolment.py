"""Adds faces to a person: all that is usable, with the person's fields, or nothing."""

from dataclasses import dataclass
from itertools import compress

from sqlalchemy import Connection

from kcnrc.arrays import Floats
from kcnrc.errors import Conflict, Forbidden, InvalidInput
from kcnrc.gallery import keys
from kcnrc.gallery.live import GalleryChanged
from kcnrc.gallery.mismatch import same_person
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
from kcnrc.vision.recognisability import check_for

_HIGHEST_LOOKALIKE_RATE = 0.001  # A loose budget at the door should not turn new staff away.

_MISMATCH = (
    "This face is not the one in this id's other photos. Check person_id; an admin may send allow_mismatch=true."
)


@dataclass(frozen=True)
class _Usable:
    face: NewFace
    box: list[int] | None = None
    faces_found: int | None = None


def enrol(service: Service, caller: Caller, upload: Upload, fields: EnrolFields) -> Enrolment:
    if fields.allow_mismatch and caller.key.role != "admin":
        raise Forbidden("role_required", "allow_mismatch: only an `admin` key may put another face under an id.")
    return service.retrying(caller, lambda caller: _enrol(service, caller, upload, fields))


def _enrol(service: Service, caller: Caller, upload: Upload, fields: EnrolFields) -> Enrolment:
    gallery, cipher = caller.gallery, service.cipher
    features = service.features(gallery)
    upload.check_kind(service.pipeline(gallery))
    sources = upload.images or [vector.tobytes() for vector in upload.unit_vectors()]
    digests = [cipher.digest(source) for source in sources]
    with service.database.read() as connection:
        _, had = _person_and_faces(service, connection, gallery, fields.person_id)
    usable, rejected = _read(service, caller, upload, digests, skip=set(had))
    if len(rejected) == len(digests):
        raise _nothing_usable(rejected)

    live = service.live(gallery)
    live.ready(gallery, exact_if_small=False)
    with service.database.write() as connection:
        keys.confirm(connection, caller.key)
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
        new = [one.face for digest, one in usable.items() if digest not in has]
        if new:
            vectors = [face.vector for face in new]
            belongs = _check(service, connection, latest, live.current(latest), person, vectors, fields)
            if not any(belongs) and not has.keys() & set(digests):
                raise Conflict("mismatch", f"image: {_MISMATCH}")
            odd = {face.source_digest for face, kept in zip(new, belongs, strict=True) if not kept}
            rejected += [
                Rejection(index=n, reason="mismatch", detail=_MISMATCH) for n, one in enumerate(digests) if one in odd
            ]
            new = [face for face in new if face.source_digest not in odd]
        if not fields.dry_run and (new or person != stored):
            if latest.pipeline is None:
                galleries.change(
                    connection,
                    gallery.key,
                    features=features,
                    pipeline=service.catalogue.version(features),
                    fell_back=latest.features is None and features == "classic",
                )
            if person != stored:
                person = people.save(connection, cipher, gallery.key, person)
            ids = faces.add(connection, cipher, gallery.key, person.key, new)
            access = fields.model_dump(mode="json", include=updates.keys() - {"name", "metadata", "consent"})
            overrides = {name: True for name in ("allow_lookalike", "allow_mismatch") if getattr(fields, name)}
            caller.record(
                connection, "person.enrolled", person.key, faces=ids, fields=sorted(updates), **access, **overrides
            )

    added = {face.source_digest: None if fields.dry_run else face.id for face in new}
    every = has | added
    return Enrolment(
        person_id=person.id,
        features=features,
        faces=[
            EnrolledFace(
                id=every[digest],
                index=index,
                new=digest in added and digests.index(digest) == index,
                box=usable[digest].box if digest in usable else None,
                faces_found=usable[digest].faces_found if digest in usable else None,
            )
            for index, digest in enumerate(digests)
            if digest in every
        ],
        rejected=sorted(rejected, key=lambda one: one.index),
        notice=CLASSIC_NOTICE.format(id=gallery.id) if features == "classic" else None,
    )


def _person_and_faces(
    service: Service, connection: Connection, gallery: GalleryRow, person_id: str
) -> tuple[PersonRow | None, dict[bytes, str]]:
    person = people.find(connection, service.cipher, gallery.key, person_id)
    rows = faces.of_people(connection, [person.key]) if person else []
    return person, {face.source_digest: face.id for face in rows if face.usable}


def _read(
    service: Service, caller: Caller, upload: Upload, digests: list[bytes], skip: set[bytes]
) -> tuple[dict[bytes, _Usable], list[Rejection]]:
    pipeline, settings = service.pipeline(caller.gallery), settings_of(caller.gallery)
    if pipeline is None:
        pairs = zip(digests, upload.unit_vectors(), strict=True)
        return {digest: _Usable(NewFace(digest, vector, None)) for digest, vector in pairs}, []
    usable, rejected = {}, []
    for index, digest in enumerate(digests):
        if digest in skip or digest in usable:
            continue
        try:
            reading = read_for_enrolment(upload.picture(index, caller.key.rotation), pipeline, cropped=settings.cropped)
        except InvalidInput as error:
            rejected.append(Rejection.model_validate({"index": index, "reason": error.code, "detail": error.detail}))
            continue
        if reading.complaint:
            rejected.append(Rejection(index=index, reason=reading.complaint, detail=ADVICE[reading.complaint]))
        elif reading.sighting and reading.vector is not None:
            crop = reading.sighting.face.crop_jpeg() if settings.store_crops else None
            face = NewFace(digest, reading.vector, crop)
            usable[digest] = _Usable(face, reading.sighting.box(), 1 + len(reading.sighting.others))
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
) -> list[bool]:
    """Refuses a look-alike, and says which faces are this person's.

    Runs while this request alone may write, so that two requests cannot both enrol one face.
    """
    settings = settings_of(gallery)
    if snapshot.census.faces and snapshot.matcher is None:
        raise GalleryChanged
    if snapshot.matcher:
        check_length(vectors[0], len(snapshot.matcher.space.centre))
    belongs = (
        [True] * len(vectors) if fields.allow_mismatch else belonging_to(service, connection, gallery, person, vectors)
    )
    if snapshot.matcher:
        # With none left, `lookalike` says more than `mismatch`: whose face it is.
        vectors = list(compress(vectors, belongs)) or vectors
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
    return belongs


def belonging_to(
    service: Service, connection: Connection, gallery: GalleryRow, person: PersonRow, vectors: list[Floats]
) -> list[bool]:
    """For each vector, whether it is this person's face. Without statistics for the features, all pass."""
    stored = faces.vectors_of_person(connection, service.cipher, person.key) if person.key else []
    if check := check_for(gallery.pipeline or service.catalogue.version(service.features(gallery))):
        stored, vectors = ([check.centred(vector) for vector in some] for some in (stored, vectors))
        least_cosine = check.limits.same_person_cosine
    elif prior := service.prior(gallery):
        least_cosine = prior.mismatch_cosine
    else:
        return [True] * len(vectors)
    return list(same_person(stored, vectors, least_cosine)) if vectors else []
