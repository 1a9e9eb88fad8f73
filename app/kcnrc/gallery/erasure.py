"""An erasure stops matches at once. It is complete when the model and the database's log are clean too."""

from contextlib import suppress
from typing import Literal

from kcnrc.errors import KcnrcError
from kcnrc.gallery.service import Service
from kcnrc.gallery.snapshot import Snapshot
from kcnrc.store.galleries import GalleryRow


def is_pending(service: Service, row: GalleryRow) -> bool:
    return row.erased_revision > service.scrubbed_revisions.get(row.key, 0)


def finish(service: Service, row: GalleryRow, snapshot: Snapshot) -> None:
    """Does the last step, if a model fitted since the erasure is serving."""
    if is_pending(service, row) and snapshot.model.revision >= row.erased_revision and service.database.scrub():
        service.scrubbed_revisions[row.key] = row.erased_revision


def finish_if_quick(service: Service, gallery: GalleryRow) -> Literal["complete", "pending"]:
    # The rows are gone for good by now, so a failure here only leaves the rest to the background.
    with suppress(KcnrcError):
        row = service.reread(gallery)
        scrubbed = service.database.scrub()
        finish(service, row, service.live(row).ready(row))
        if scrubbed and not is_pending(service, row):
            return "complete"
    return "pending"
