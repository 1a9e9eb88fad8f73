"""Rewrites a network's pointwise convolutions and dense layers, nearly all of its work, to compute in eight bits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from kcnrc.plumbing.arrays import Floats

# Without VNNI, x86 adds pairs of products in 16 bits, which saturate unless 2 x 255 x weight fits.
_LARGEST_WEIGHT = 63
_LEVELS = 256


@dataclass(frozen=True)
class Activations:
    """The range and the mean of each of a layer's input channels."""

    low: Floats
    high: Floats
    mean: Floats

    @classmethod
    def of_each_layer(cls, path: Path) -> list[Self]:
        with np.load(path) as file:
            return [cls(*file[name].astype(np.float32)) for name in file.files]


def dense_layers(model: Any) -> list[Any]:
    """The nodes that weigh every input channel, and no neighbouring pixel."""
    return [
        node
        for node in model.get_ordered_ops()
        if (node.get_type_name() == "Convolution" and list(node.input(1).get_shape())[2:] == [1, 1])
        or (node.get_type_name() == "MatMul" and node.get_attributes()["transpose_b"])
    ]


def channels_of(layer: Any) -> Any:
    """A layer's input as (1, channel, height, width), which for a MatMul is before it is flattened."""
    source = layer.input_value(0)
    return source.get_node().input_value(0) if layer.get_type_name() == "MatMul" else source


def quantise(model: Any, activations: list[Activations]) -> None:
    """Each channel gets its own scale and zero, which the weights and a bias take back out."""
    from openvino import opset13 as ops

    def constant(values: Any, *shape: int) -> Any:
        return ops.constant(np.reshape(values, shape).astype(np.float32))

    for layer, seen in zip(dense_layers(model), activations, strict=True):
        inputs, stored = channels_of(layer), layer.input_value(1).get_node().get_data()
        step = (seen.high - seen.low) / (_LEVELS - 1)
        limits = (constant(one, 1, -1, 1, 1) for one in (seen.low, seen.high))
        levels = ops.fake_quantize(inputs, *limits, constant(0), constant(_LEVELS - 1), _LEVELS)

        weights = stored.reshape(len(stored), len(step), -1)
        whole = weights * step[:, None]
        scale = np.abs(whole).max(axis=(1, 2), keepdims=True) / _LARGEST_WEIGHT + 1e-30
        np.rint(whole / scale, out=whole)
        # Right at the mean activation, so that rounding the weights adds no error that all faces share.
        bias = weights.sum(axis=2) @ seen.mean - scale.ravel() * (whole.sum(axis=2) @ ((seen.mean - seen.low) / step))

        flat = [1] * (stored.ndim - 2)
        integers = ops.constant(whole.reshape(stored.shape).astype(np.int8))
        layer.input(1).replace_source_output((ops.convert(integers, "f32") * constant(scale, -1, 1, *flat)).output(0))
        reader = layer.input_value(0).get_node() if layer.get_type_name() == "MatMul" else layer
        reader.input(0).replace_source_output(levels.output(0))
        followers = layer.output(0).get_target_inputs()
        corrected = ops.add(layer, constant(bias, 1, -1, *flat))
        for follower in followers:
            follower.replace_source_output(corrected.output(0))
    model.validate_nodes_and_infer_types()
