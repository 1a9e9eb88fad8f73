"""Adds faces to a person: all that are usable, with the person's fields, or nothing."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

from sqlalchemy import Connection

from kcnrc.auth.callers import Caller, confirm
from kcnrc.calibration.gallery_state import recipe_of, settings_of
from kcnrc.errors import Conflict, Forbidden, InvalidInput
from kcnrc.gallery.features import Features
from kcnrc.gallery.likeness import likeness_for
from kcnrc.gallery.live import GalleryChanged, retrying
from kcnrc.gallery.models import Models
from kcnrc.gallery.probes import Upload, read_for_enrolment
from kcnrc.gallery.reading import Needs
from kcnrc.people import erasure, history
from kcnrc.people.fields import as_imported, changed_by_file, changed_by_hand, holding, narrowed, updates_in
from kcnrc.people.keeping import NO_CONSENT, objection_to_faces
from kcnrc.people.lookalikes import Search
from kcnrc.people.rosters import check_not_anothers
from kcnrc.plumbing.arrays import Floats
from kcnrc.schemas.consent import is_refusal
from kcnrc.schemas.people import EnrolFields, EnrolledFace, Enrolment, Rejection
from kcnrc.schemas.reasons import ADVICE
from kcnrc.store import faces, galleries, people
from kcnrc.store.encrypted import Store
from kcnrc.store.faces import NewFace
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.people import PersonRow

_MISMATCH = "This face is unlike this id's other photos. Check person_id; an admin may send allow_mismatch=true."
_LOOKALIKE = (
    "image: this face already matches the person named in `matches`. Enrol it under that id, "
    "or send allow_lookalike=true if they are different people."
)


@dataclass(frozen=True)
class _Photos:
    """A request's images, by their digests. One that the person has already is neither usable nor rejected."""

    digests: list[bytes]
    usable: dict[bytes, NewFace]
    found: dict[bytes, tuple[list[int], int]]  # The box of the face that was used, and how many there were.
    rejected: list[Rejection]

    def reject_mismatch(self, digest: bytes) -> None:
        del self.usable[digest]
        places = (index for index, one in enumerate(self.digests) if one == digest)
        self.rejected.extend(Rejection(index=index, reason="mismatch", detail=_MISMATCH) for index in places)

    def described(self, stored: dict[bytes, str], *, dry_run: bool) -> list[EnrolledFace]:
        ids = {digest: None if dry_run else face.id for digest, face in self.usable.items()} | stored
        described = []
        for index, digest in enumerate(self.digests):
            if digest in ids:
                box, count = self.found.get(digest, (None, None))
                new = digest not in stored and self.digests.index(digest) == index
                described.append(EnrolledFace(id=ids[digest], index=index, new=new, box=box, faces_found=count))
        return described


@dataclass(frozen=True)
class Enroller:
    store: Store
    features: Features
    models: Models

    def enrol(self, caller: Caller, upload: Upload, fields: EnrolFields) -> Enrolment:
        if fields.allow_mismatch and caller.key.role != "admin":
            raise Forbidden("role_required", "allow_mismatch: only an `admin` key may put another face under an id.")
        if is_refusal(fields.consent):
            self._withdraw(caller, fields)
            raise Conflict(*NO_CONSENT)
        return retrying(self.store.database, caller, lambda caller: self._enrol(caller, upload, fields))

    def belonging_to(
        self, connection: Connection, gallery: GalleryRow, person: PersonRow, vectors: list[Floats]
    ) -> list[bool]:
        """For each vector, whether it is this person's face. Without a network or statistics, all pass."""
        version = self.features.version(gallery)
        own_bound = self.models.live(gallery).current(gallery).model.mismatch_cosine
        likeness = likeness_for(version, self.models.prior(version, recipe_of(gallery)), own_bound)
        return likeness.belonging(faces.vectors_of_person(connection, self.store.cipher, person.row_id), vectors)

    def _withdraw(self, caller: Caller, fields: EnrolFields) -> None:
        """A refusal counts whatever the photos are, and so does all else in the request that takes access away."""
        with self.store.database.write() as connection:
            before = people.find(connection, self.store.cipher, caller.gallery.row_id, fields.person_id)
            if before and not fields.dry_run:
                check_not_anothers(before, fields.source)
                after = narrowed(before, sent := updates_in(fields))
                is_file = fields.imported or fields.source
                after = as_imported(before, after, fields.source) if is_file else holding(before, after, sent)
                if after != before:
                    history.update(connection, self.store.cipher, caller, before, after)

    def _enrol(self, caller: Caller, upload: Upload, fields: EnrolFields) -> Enrolment:
        with self.store.database.read() as connection:
            known, had = self._person_and_faces(connection, caller.gallery, fields.person_id)
        photos, features = self._read(caller, upload, skip=set(had)), self.features.name(caller.gallery)
        live = self.models.live(caller.gallery)
        vectors, wanted = {digest: face.vector for digest, face in photos.usable.items()}, not fields.allow_lookalike
        state = live.ready(caller.gallery, exact_if_small=False)
        search = Search.of(state, caller.gallery, known.row_id if known else 0, vectors, wanted=wanted)
        with self.store.database.write() as connection:
            confirm(connection, caller.key)
            gallery = galleries.latest(connection, caller.gallery)
            stored, has = self._person_and_faces(connection, gallery, fields.person_id)
            read_under = caller.gallery.epoch, features, caller.gallery.settings
            same = (gallery.epoch, self.features.name(gallery), gallery.settings) == read_under
            if not same or not (had.keys() & set(photos.digests)) <= has.keys():
                raise GalleryChanged
            before = stored or PersonRow(fields.person_id)
            person = _with_fields(before, fields, caller)
            # A file's dry run has not applied the row that may end the objection.
            is_forecast = fields.dry_run and (fields.imported or fields.source)
            if (objection := objection_to_faces(gallery, person)) and not is_forecast:
                raise objection
            was_erased = not stored and self._free_id(connection, caller, fields)
            for digest in has.keys() & photos.usable.keys():  # Another request stored it meanwhile.
                del photos.usable[digest]
            if photos.usable:
                if not search.still_holds(connection, self.store.cipher, gallery, person.row_id):
                    search = Search.of(live.current(gallery), gallery, person.row_id, vectors, wanted=wanted)
                self._check(connection, gallery, search, person, photos, fields)
                if not photos.usable and has.keys().isdisjoint(photos.digests):
                    raise Conflict("mismatch", f"image: {_MISMATCH}")
            if fields.source:
                given = {
                    hashlib.sha256(image).hexdigest(): digest.hex()
                    for image, digest in zip(upload.images, photos.digests, strict=False)
                    if digest in has or digest in photos.usable
                }
                person = replace(person, roster_photos=person.roster_photos | given)
            if not fields.dry_run and (photos.usable or person != stored):
                if gallery.pipeline is None:
                    fell_back = gallery.features is None and features == "classic"
                    fixed = {"features": features, "pipeline": self.features.catalogue.version(features)}
                    galleries.change(connection, gallery.row_id, fell_back=fell_back, **fixed)
                if person != stored:
                    person = people.save(connection, self.store.cipher, gallery.row_id, person)
                ids = faces.add(connection, self.store.cipher, gallery.row_id, person.row_id, [*photos.usable.values()])
                overrides = {name: True for name in ("allow_lookalike", "allow_mismatch") if getattr(fields, name)}
                detail: dict[str, Any] = {"faces": ids} | overrides | ({"was_erased": True} if was_erased else {})
                sent = updates_in(fields)
                history.record(connection, self.store.cipher, caller, "person.enrolled", before, person, sent, **detail)
        return Enrolment(
            person_id=person.id,
            features=features,
            faces=photos.described(has, dry_run=fields.dry_run),
            rejected=sorted(photos.rejected, key=lambda one: one.index),
            notice=self.features.notice(gallery),
        )

    def _free_id(self, connection: Connection, caller: Caller, fields: EnrolFields) -> bool:
        imported = fields.imported or fields.source is not None
        options = fields.model_dump(include={"allow_erased", "dry_run"})
        return erasure.free_id(connection, self.store.cipher, caller, fields.person_id, imported=imported, **options)

    def _person_and_faces(
        self, connection: Connection, gallery: GalleryRow, person_id: str
    ) -> tuple[PersonRow | None, dict[bytes, str]]:
        person = people.find(connection, self.store.cipher, gallery.row_id, person_id)
        rows = faces.of_people(connection, [person.row_id]) if person else []
        return person, {face.source_digest: face.id for face in rows if face.usable}

    def _read(self, caller: Caller, upload: Upload, skip: set[bytes]) -> _Photos:
        pipeline, settings = self.features.pipeline(caller.gallery), settings_of(caller.gallery)
        upload.check_kind(pipeline)
        if pipeline is None:
            vectors = upload.unit_vectors()
            digests = [self.store.cipher.digest(vector.tobytes()) for vector in vectors]
            return _Photos(
                digests, {one: NewFace(one, vector, None) for one, vector in zip(digests, vectors, strict=True)}, {}, []
            )
        photos = _Photos([self.store.cipher.digest(image) for image in upload.images], {}, {}, [])
        read, needs = partial(read_for_enrolment, cropped=settings.cropped), Needs(crop=settings.store_crops)
        for index, digest in enumerate(photos.digests):
            if digest in skip or digest in photos.usable:
                continue
            try:
                reading = self.features.pictures.read(read, upload.picture(index, caller.rotation), pipeline, needs)
            except InvalidInput as error:
                photos.rejected.append(
                    Rejection.model_validate({"index": index, "reason": error.code, "detail": error.detail})
                )
                continue
            if reading.complaint:
                photos.rejected.append(
                    Rejection(index=index, reason=reading.complaint, detail=ADVICE[reading.complaint])
                )
            elif (sighting := reading.sighting) and reading.vector is not None:
                crop = sighting.face.crop_jpeg() if settings.store_crops else None
                photos.usable[digest] = NewFace(digest, reading.vector, crop)
                photos.found[digest] = sighting.box(), 1 + len(sighting.others)
        if len(photos.rejected) == len(photos.digests):
            first = photos.rejected[0]
            detail = f"image: {first.detail}" if first.reason in ADVICE else first.detail
            raise InvalidInput(first.reason, detail, rejected=[one.model_dump() for one in photos.rejected])
        return photos

    def _check(
        self,
        connection: Connection,
        gallery: GalleryRow,
        search: Search,
        person: PersonRow,
        photos: _Photos,
        fields: EnrolFields,
    ) -> None:
        """Rejects other people's faces, and refuses a look-alike."""
        if search.state.size.faces and not search.state.matcher:
            raise GalleryChanged
        digests = list(photos.usable)
        if not fields.allow_mismatch:
            belongs = self.belonging_to(connection, gallery, person, [face.vector for face in photos.usable.values()])
            for digest in compress(digests, (not one for one in belongs)):
                photos.reject_mismatch(digest)
        for digest in photos.usable or digests:  # With none left, `lookalike` says whose face it is.
            if other := search.lookalikes.get(digest):
                matches = people.by_row_ids(connection, self.store.cipher, [other])[other].id
                raise Conflict("lookalike", _LOOKALIKE, matches=matches)


def _with_fields(before: PersonRow, fields: EnrolFields, caller: Caller) -> PersonRow:
    if not (fields.imported or fields.source):
        return changed_by_hand(before, updates_in(fields), caller.key)
    check_not_anothers(before, fields.source)
    after, objections = changed_by_file(before, updates_in(fields), caller.key)
    for objection in objections:
        if objection.reason != "conflict":
            raise Forbidden(objection.reason, objection.detail)
    if fields.source and not before.row_id:
        return replace(after, source=fields.source, listed=True)
    return as_imported(before, after, fields.source)
