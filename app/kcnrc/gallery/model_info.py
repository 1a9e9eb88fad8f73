"""What a gallery's model is, and what its threshold rests on."""

from kcnrc.auth.callers import Caller
from kcnrc.calibration.snapshot import Snapshot, settings_of
from kcnrc.gallery.features import Features
from kcnrc.gallery.live import retrying
from kcnrc.gallery.models import Models
from kcnrc.matching.pairs import closest_pairs
from kcnrc.schemas.galleries import ClosePair, ClosestPairs, GallerySettings, ModelInfo, ThresholdBasis
from kcnrc.schemas.reasons import ADVICE
from kcnrc.store import people
from kcnrc.store.database import Database
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow

_MOST_FACES_CHECKED = 10_000
_LOWEST_MEASURED_RATE = 0.001


def reload(database: Database, features: Features, models: Models, caller: Caller) -> ModelInfo:
    def work(caller: Caller) -> ModelInfo:
        snapshot = models.live(caller.gallery).refit(caller.gallery)
        with database.write() as connection:
            caller.record(connection, "model.reloaded", version=snapshot.model.version)
        models.finish_erasure(caller.gallery, snapshot)
        return describe(features, models, caller.gallery, snapshot)

    return retrying(database, caller, work)


def closest(store: Store, snapshot: Snapshot, count: int) -> ClosestPairs:
    checked = min(snapshot.size.faces, _MOST_FACES_CHECKED)
    pairs = closest_pairs(snapshot.matcher.dictionary, count, checked) if snapshot.matcher else []
    with store.database.read() as connection:
        known = people.by_row_ids(connection, store.cipher, {key for *both, _ in pairs for key in both})
    items = [
        ClosePair(person_ids=[known[first].id, known[second].id], cosine=round(cosine, 5))
        for first, second, cosine in pairs
        if first in known and second in known
    ]
    return ClosestPairs(items=items, faces_checked=checked)


def describe(features: Features, models: Models, row: GalleryRow, snapshot: Snapshot) -> ModelInfo:
    settings = settings_of(row)
    threshold, verify_threshold = snapshot.threshold(settings), snapshot.verify_threshold(settings)
    return ModelInfo(
        gallery=row.id,
        version=snapshot.model.version,
        features=features.name(row),
        pipeline=features.version(row),
        method=snapshot.model.recipe.method,
        people=snapshot.size.people,
        faces=snapshot.size.faces,
        threshold=threshold and round(threshold, 5),
        verify_threshold=verify_threshold and round(verify_threshold, 5),
        false_accept_rate=settings.false_accept_rate,
        threshold_basis=_basis(snapshot, settings),
        fitted_at=snapshot.model.fitted_at,
        changes_since_fit=snapshot.changes_since_fit,
        erasure_pending=models.is_erasure_pending(row),
        fit_error=models.live(row).fit_error,
        notice=features.notice(row),
    )


def _basis(snapshot: Snapshot, settings: GallerySettings) -> ThresholdBasis:
    prior, own, size = snapshot.prior, snapshot.model.calibration, snapshot.size
    basis = ThresholdBasis(
        source="none", summary="", shipped_sets=[], held_out_people=0, stranger_samples=0, extrapolated=[]
    )
    if settings.threshold is not None:
        basis.source, basis.summary = "manual", "Set by hand; false_accept_rate is not enforced."
        return basis
    if snapshot.threshold(settings) is None:
        basis.summary = ADVICE["no_threshold" if size.faces else "empty_gallery"]
        return basis
    supplied = basis.stranger_samples = snapshot.model.supplied.people
    basis.source = "gallery" if prior is None else "shipped_and_gallery" if own.people or supplied else "shipped"
    basis.shipped_sets, basis.held_out_people = list(prior.sets) if prior else [], own.people
    sources = [f"strangers' scores on {', '.join(prior.sets)}"] if prior else []
    sources += [f"{own.people} people scored as strangers against this gallery"] if own.people else []
    sources += [f"{supplied} samples of strangers"] if supplied else []
    basis.summary = f"Rests on {' and on '.join(sources)}."
    measured_rate = min(_LOWEST_MEASURED_RATE if prior else 1, 1 / max(own.worth, supplied, 1))
    if settings.false_accept_rate < measured_rate:
        basis.extrapolated.append(f"Rates under {measured_rate:.2g} were not measured.")
    if prior and size.people > prior.largest_gallery:
        basis.extrapolated.append(f"The shipped statistics end at {prior.largest_gallery} people.")
    if own.people and size.faces > 1.3 * own.gallery_faces:
        basis.extrapolated.append(f"The gallery's own scores were measured among {own.gallery_faces:.0f} faces.")
    if snapshot.changes_since_fit:
        basis.extrapolated.append(f"{snapshot.changes_since_fit} faces changed since the fit; a margin covers them.")
    return basis
