"""Rewrites YuNet's twelve output branches as three, with the same result and half the layers."""

from typing import Any

import numpy as np

_STRIDES = 3
_SCORES, COLUMNS = 2, 16  # Class and object scores, then a box and five landmarks.


def one_row_an_anchor(ops: Any, outputs: list[Any]) -> Any:
    """The result is (1, anchor, column): stride by stride, and image by image within a stride."""
    rows = ops.concat([_joined(ops, outputs[stride::_STRIDES]) for stride in range(_STRIDES)], axis=1)
    return ops.select(ops.constant(np.arange(COLUMNS) < _SCORES), ops.sigmoid(rows), rows)


def _joined(ops: Any, branches: list[Any]) -> Any:
    """Each branch is a pointwise and then a depthwise convolution of the same features, each with its bias."""
    pointwise, first_bias, depthwise, second_bias = zip(*map(_last_layers, branches), strict=True)

    def stacked(layers: tuple[Any, ...], *shape: int) -> Any:
        values = [layer.input_value(1).get_node().get_data().ravel() for layer in layers]
        return ops.constant(np.concatenate(values).reshape(shape))

    features, once, unpadded = pointwise[0].input_value(0), [1, 1], [0, 0]
    result = ops.convolution(features, stacked(pointwise, COLUMNS, -1, 1, 1), once, unpadded, unpadded, once)
    result += stacked(first_bias, 1, COLUMNS, 1, 1)
    result = ops.group_convolution(result, stacked(depthwise, COLUMNS, 1, 1, 3, 3), once, once, once, once)
    result += stacked(second_bias, 1, COLUMNS, 1, 1)
    return ops.reshape(ops.transpose(result, [0, 2, 3, 1]), [1, -1, COLUMNS], False)


def _last_layers(output: Any) -> list[Any]:
    layers: list[Any] = []
    while len(layers) < 4:
        node = output.get_node()
        if node.get_type_name() in ("Convolution", "GroupConvolution", "Add"):
            layers.insert(0, node)
        output = node.input_value(0)
    return layers
