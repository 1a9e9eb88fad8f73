"""Sends one person's photos, and accounts for each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kcnrc import limits
from kcnrc.client import Client
from kcnrc.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge
from kcnrc.importing.roster import Entry, Refusal
from kcnrc.schemas.people import Person

_REQUEST_BYTES = 16 * 2**20


@dataclass
class Tally:
    added: int = 0
    already_there: int = 0
    refusals: list[Refusal] = field(default_factory=list)


def upload(client: Client, entry: Entry, options: dict[str, Any]) -> Tally:
    """Enrols one person. Raises only for what would stop everyone, such as a bad key or a service that is down."""
    tally = Tally()

    def refuse(photo: Path, reason: str, detail: str) -> None:
        tally.refusals.append(Refusal(entry.person_id, str(photo), entry.photos[photo], reason, detail))

    def batches() -> Iterator[dict[Path, bytes]]:
        batch: dict[Path, bytes] = {}
        for photo in entry.photos:
            try:
                if photo.stat().st_size > limits.BODY_BYTES:
                    refuse(photo, "body_too_large", f"The file is over {limits.BODY_BYTES // 2**20} MiB.")
                    continue
                content = photo.read_bytes()
            except (OSError, ValueError) as error:
                refuse(photo, "unreadable_file", getattr(error, "strerror", None) or str(error))
                continue
            if len(batch) == limits.IMAGES_PER_ENROLMENT or (
                batch and sum(map(len, batch.values())) + len(content) > _REQUEST_BYTES
            ):
                yield batch
                batch = {}
            batch[photo] = content
        if batch:
            yield batch

    for batch in batches():
        photos = list(batch)
        try:
            stored = stored_person(client, entry.person_id) if "metadata" in entry.fields else None
            enrolled = client.enroll(entry.person_id, *batch.values(), **fields_over(stored, entry), **options)
        except (InvalidInput, Conflict, TooLarge, Forbidden) as error:
            detail = error.detail + (f" It matches {error.extra['matches']!r}." if "matches" in error.extra else "")
            fault = {"reason": error.code, "detail": detail}
            rejected: Any = error.extra.get("rejected") or [{"index": index, **fault} for index in range(len(photos))]
        else:
            tally.added += sum(face.new for face in enrolled.faces)
            tally.already_there += sum(not face.new for face in enrolled.faces)
            rejected = [one.model_dump() for one in enrolled.rejected]
        for one in rejected:
            refuse(photos[one["index"]], one["reason"], one["detail"])
    return tally


def stored_person(client: Client, person_id: str) -> Person | None:
    try:
        return client.person(person_id)
    except NotFound as error:
        if error.code != "person_not_found":
            raise
        return None


def fields_over(person: Person | None, entry: Entry) -> dict[str, Any]:
    """The entry's fields, with the stored metadata that it has no cell for: the service replaces metadata whole."""
    if person and "metadata" in entry.fields:
        return entry.fields | {"metadata": person.metadata | entry.fields["metadata"]}
    return entry.fields
