"""The kinds of features on offer, and their pipelines, each built once."""

import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from kcnrc.errors import Conflict, Unavailable
from kcnrc.vision import weights
from kcnrc.vision.cards import EmbedderCard, WeightsCard, built_in_card, embedder_cards
from kcnrc.vision.cascade import Cascade
from kcnrc.vision.decode import Picture
from kcnrc.vision.descriptor import gradient_descriptor, pixel_descriptor
from kcnrc.vision.embedders import BoxEmbedder, NetworkEmbedder
from kcnrc.vision.liveness import CARDS as LIVENESS_CARDS
from kcnrc.vision.liveness import LivenessNetworks
from kcnrc.vision.pipeline import Pipeline
from kcnrc.vision.recognisability import check_for
from kcnrc.vision.yunet import YuNet

# Raise these with any change to the vectors, and regenerate the shipped statistics.
_NETWORK_VERSION = 1
_WEIGHT_FREE_VERSION = 1
_DESCRIPTORS = {"classic": gradient_descriptor, "pixels": pixel_descriptor}
VECTORS = "vectors"
LIVENESS = "liveness"  # In place of features, for its weights.
BUILT_IN = ("sface", VECTORS, *_DESCRIPTORS)


def is_network(version: str) -> bool:
    return version.partition("/")[0] not in ("", VECTORS, *_DESCRIPTORS)


class Catalogue:
    def __init__(self, models_dir: Path, spare_dir: Path | None = None) -> None:
        """Downloads go to `spare_dir` if the models folder is read-only."""
        cv2.setNumThreads(1)  # Requests, not rows of pixels, are what runs in parallel.
        self.folders = [models_dir] + ([spare_dir] if spare_dir else [])
        self._pipelines: dict[str, Pipeline] = {}
        self._yunet: YuNet | None = None
        self._liveness: LivenessNetworks | None = None
        self._building = threading.Lock()

    def names(self) -> list[str]:
        return sorted({*_DESCRIPTORS, VECTORS, *embedder_cards(self.folders[0])})

    def version(self, features: str) -> str:
        """Known without the weights."""
        if features == VECTORS:
            return VECTORS
        if features in _DESCRIPTORS:
            return f"{features}/{_WEIGHT_FREE_VERSION}"
        if features in self._pipelines:
            return self._pipelines[features].version
        return f"{features}/{_NETWORK_VERSION}/{self._card(features).fingerprint}"

    def pipeline(self, features: str) -> Pipeline:
        """Warm and ready. Never downloads."""
        if features not in self._pipelines:
            with self._building:
                if features not in self._pipelines:
                    self._pipelines[features] = _warmed(self._build(features))
        return self._pipelines[features]

    def liveness(self) -> LivenessNetworks:
        """Never downloads."""
        if self._liveness is None:
            with self._building:
                try:
                    self._liveness = self._liveness or LivenessNetworks(self.pull(LIVENESS, download=False))
                except Unavailable as error:
                    cure = "Liveness needs it. To do without, set the door's `liveness` to `off`."
                    raise Unavailable(error.code, f"{error.detail} {cure}") from error
        return self._liveness

    def pull(self, features: str, *, download: bool = True, accept: Callable[[str], bool] | None = None) -> list[Path]:
        """The features' weights, downloading whichever are missing or damaged. `accept` is asked about any terms."""
        if features == VECTORS or features in _DESCRIPTORS:
            return []
        paths, cards = [], [*map(built_in_card, LIVENESS_CARDS if features == LIVENESS else ["yunet"])]
        if features != LIVENESS:
            cards.append(self._card(features))
        for card in cards:
            try:
                paths.append(self._weights(card, features))
            except Unavailable as absent:
                if not download or (card.terms and not accept):
                    raise
                if card.terms and accept and not accept(card.terms):
                    detail = f"{card.file} was not downloaded. To accept its terms, add --accept-terms."
                    raise Conflict("terms_not_accepted", detail) from None
                try:
                    paths.append(weights.download(card, self.folders))
                except Unavailable as failure:  # Damaged weights stay that, as they are no reason to fall back.
                    raise (absent if absent.code == "weights_damaged" else failure) from None
        return paths

    def _build(self, features: str) -> Pipeline:
        if descriptor := _DESCRIPTORS.get(features):
            return Pipeline(self.version(features), Cascade(), BoxEmbedder(descriptor), needs_landmarks=False)
        card = self._card(features)
        embedder = NetworkEmbedder(card, self._weights(card, features))
        self._yunet = self._yunet or YuNet(self._weights(built_in_card("yunet")))
        judge = None if check_for(version := self.version(features)) else self._judge
        return Pipeline(version, self._yunet, embedder, needs_landmarks=True, judge=judge)

    def _judge(self) -> Pipeline:
        try:
            return self.pipeline("sface")
        except Unavailable as error:
            raise Unavailable(error.code, f"{error.detail} It checks photos for damage.") from error

    def _card(self, features: str) -> EmbedderCard:
        path = embedder_cards(self.folders[0]).get(features)
        if path is None:
            raise Unavailable("bad_model_card", f"The models folder has no model card {features}.toml.")
        return EmbedderCard.read(path)

    def _weights(self, card: WeightsCard, features: str = "") -> Path:
        path = weights.find(card, self.folders)
        if path is None:
            command = "kcnrc models pull" + ("" if features in ("", "sface", LIVENESS) else f" {features}")
            detail = f"{card.file} is not in the models folder; put it there, or run `{command}`."
            raise Unavailable("weights_missing", detail)
        return path


def _warmed(pipeline: Pipeline) -> Pipeline:
    blank = Picture(cv2.imencode(".jpg", np.zeros((240, 320, 3), np.uint8))[1].tobytes())
    pipeline.look(blank)
    whole = pipeline.whole(blank)
    pipeline.detector.confirm(whole.crop, whole.in_crop)
    pipeline.embedder(whole.crop, whole.in_crop)
    return pipeline
