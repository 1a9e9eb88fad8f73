"""Which features a gallery uses, their pipeline, and reading frames with it."""

from functools import partial

from kcnrc.calibration.gallery_state import settings_of
from kcnrc.errors import InvalidInput, Unavailable
from kcnrc.gallery.probes import Reading, Upload, read_frame
from kcnrc.gallery.reading import Needs, PictureReader
from kcnrc.plumbing.workers import Workers
from kcnrc.store.galleries import GalleryRow
from kcnrc.vision.catalogue import VECTORS, Catalogue
from kcnrc.vision.default_weights import DefaultWeights
from kcnrc.vision.pipeline import Pipeline

_CLASSIC_NOTICE = (
    "This gallery uses `classic` features, which turn more genuine people away than `sface`. Run `kcnrc models pull`. "
    'If `classic` was chosen, then PATCH /v1/galleries/{id} with {{"features": "sface"}}; if not, it changes by itself.'
)


class Features:
    def __init__(self, catalogue: Catalogue, workers: Workers) -> None:
        self.catalogue, self.default_weights = catalogue, DefaultWeights(catalogue)
        self.pictures = PictureReader(workers, catalogue)

    def name(self, row: GalleryRow) -> str:
        return row.features or ("classic" if self.default_weights.missing else "sface")

    def version(self, row: GalleryRow) -> str:
        """Of the pipeline that made the gallery's vectors, or that will make its first."""
        return row.pipeline or self.catalogue.version(self.name(row))

    def notice(self, row: GalleryRow) -> str | None:
        return _CLASSIC_NOTICE.format(id=row.id) if self.name(row) == "classic" else None

    def pipeline(self, row: GalleryRow) -> Pipeline | None:
        """None for a gallery of the caller's own vectors."""
        if self.name(row) == VECTORS:
            return None
        pipeline = self.catalogue.pipeline(self.name(row))
        if row.pipeline not in (None, pipeline.version):
            cure = row.switch_error or "Its faces are being embedded again; try again shortly."
            raise Unavailable("pipeline_changed", f"Gallery {row.id} was made by {row.pipeline}. {cure}")
        return pipeline

    def read_frames(self, row: GalleryRow, upload: Upload, rotation: int, needs: Needs) -> list[Reading]:
        upload.check_kind(pipeline := self.pipeline(row))
        if pipeline is None:
            return [Reading(vector) for vector in upload.unit_vectors()]
        read = partial(read_frame, cropped=settings_of(row).cropped)
        pictures = (upload.picture(index, rotation) for index in range(len(upload.images)))
        return [self.pictures.read(read, picture, pipeline, needs) for picture in pictures]

    def check(self, name: str | None) -> None:
        """Refuses features that are unknown, or that cannot be loaded."""
        if name is None or name == VECTORS:
            return
        if name not in (names := self.catalogue.names()):
            raise InvalidInput("invalid_field", f"features: must be one of {', '.join(names)}.")
        try:
            self.catalogue.pipeline(name)
        except Unavailable as error:
            raise InvalidInput(error.code, f"features: {error.detail}") from error
