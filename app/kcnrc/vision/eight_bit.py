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
    """Pointwise convolutions, which here have no stride, and fully connected layers."""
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

        # A dense layer too becomes a convolution, over its whole input, which is quicker without AVX-512.
        window = [1, 1] if stored.ndim == 4 else list(inputs.get_shape())[2:]
        integers = ops.constant(whole.reshape(len(whole), len(step), *window).astype(np.int8))
        kernels = ops.convert(integers, "f32") * constant(scale, -1, 1, 1, 1)
        result = ops.convolution(levels, kernels, [1, 1], [0, 0], [0, 0], [1, 1]) + constant(bias, 1, -1, 1, 1)
        layer.output(0).replace((result if stored.ndim == 4 else ops.reshape(result, [1, -1], False)).output(0))
    model.validate_nodes_and_infer_types()
