"""Sends one person's photos, and accounts for each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kcnrc import limits
from kcnrc.client import Client
from kcnrc.errors import Conflict, Forbidden, InvalidInput, TooLarge
from kcnrc.importing.roster import Entry, Refusal

_REQUEST_BYTES = 16 * 2**20


@dataclass
class Tally:
    added: int = 0
    already_there: int = 0
    refusals: list[Refusal] = field(default_factory=list)


def read_photo(photo: Path) -> bytes:
    try:
        if photo.stat().st_size > limits.BODY_BYTES:
            raise InvalidInput("body_too_large", f"The file is over {limits.BODY_BYTES // 2**20} MiB.")
        return photo.read_bytes()
    except (OSError, ValueError) as error:
        raise InvalidInput("unreadable_file", getattr(error, "strerror", None) or str(error)) from None


def upload(client: Client, entry: Entry, options: dict[str, Any]) -> Tally:
    """Enrols one person. Raises only for what would stop everyone, such as a bad key or a service that is down."""
    tally = Tally()

    def refuse(photo: Path, reason: str, detail: str) -> None:
        tally.refusals.append(Refusal(entry.person_id, str(photo), entry.photos[photo], reason, detail))

    def batches() -> Iterator[dict[Path, bytes]]:
        batch: dict[Path, bytes] = {}
        for photo in entry.photos:
            try:
                content = read_photo(photo)
            except InvalidInput as error:
                refuse(photo, error.code, error.detail)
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
            enrolled = client.enroll(entry.person_id, *batch.values(), **entry.fields, **options)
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
