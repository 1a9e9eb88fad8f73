"""Measures the built-in embedders' activations on LFW's development half, so that they can compute in eight bits."""

import sys

import numpy as np

from devtools.alterations import ALTERATIONS
from devtools.faces import WEIGHTS, lfw_portraits
from kcnrc.vision import eight_bit, runtime
from kcnrc.vision.cards import BUILT_IN, EmbedderCard
from kcnrc.vision.catalogue import Catalogue
from kcnrc.vision.decode import Picture
from kcnrc.vision.geometry import aligned

_PEOPLE = 400


def aligned_faces():
    """Every other photo is altered as a poor camera would."""
    pipeline, alterations = Catalogue(WEIGHTS).pipeline("sface"), list(ALTERATIONS.values())
    for number, photo in enumerate(lfw_portraits(development=True)[:_PEOPLE]):
        data = alterations[number // 2 % len(alterations)](photo.read_bytes()) if number % 2 else photo.read_bytes()
        if sighting := pipeline.look(Picture(data)):
            yield aligned(sighting.face.crop, sighting.face.in_crop.landmarks).transpose(2, 0, 1)[None]


def ranges(faces):
    """Channels that were quiet get room, as other faces may wake them. It halved the worst error."""
    low, high = faces[:, 0].min(axis=0), faces[:, 1].max(axis=0)
    room = np.maximum(1.3 * np.median(high - low) - (high - low), 0)
    return np.array([low - 0.3 * room, high + 0.7 * room, faces[:, 2].mean(axis=0)], np.float16)


def measure(name):
    card = EmbedderCard.read(BUILT_IN / f"{name}.toml")
    model = runtime.read_model(WEIGHTS / card.file, (1, 3, card.input_px, card.input_px))
    model.add_outputs([eight_bit.channels_of(layer) for layer in eight_bit.dense_layers(model)])
    network = runtime._core().compile_model(model, "CPU", runtime._config("f32", 1, 1))
    summaries = [
        [np.array([reduce(one, axis=(0, 2, 3)) for reduce in (np.min, np.max, np.mean)]) for one in outputs[1:]]
        for outputs in (
            network((face.astype(np.float32) - card.mean) / card.std).to_tuple() for face in aligned_faces()
        )
    ]
    layers = (ranges(np.array(layer)) for layer in zip(*summaries, strict=True))
    np.savez_compressed(BUILT_IN / f"{name}.{card.sha256[:16]}.npz", *layers)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["sface", "buffalo_s"]:
        measure(name)
