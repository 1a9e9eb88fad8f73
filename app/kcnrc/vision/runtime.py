"""Runs ONNX networks on the CPU with OpenVINO."""

import sys
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kcnrc.arrays import Floats
from kcnrc.cpu import usable_cores
from kcnrc.errors import Unavailable


@cache
def _openvino() -> Any:
    # OpenVINO imports its model converter if it can, and the converter sends telemetry.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino.passes

    return openvino


@cache
def _core() -> Any:
    return _openvino().Core()


class Network:
    """One network, callable from any thread. Takes float32 (batch, channel, height, width)."""

    def __init__(self, path: Path, shape: Sequence[int], *, exact: bool = False) -> None:
        """-1 in `shape` is a side that varies. Unless `exact`, a CPU with bfloat16 computes in it."""
        # Arm's default is float16, whose range some embedders overflow.
        bfloat16 = not exact and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        try:
            model = _read(path, shape)
            self._compiled = _compile(model, streams=usable_cores(), precision="bf16" if bfloat16 else "f32")
        except RuntimeError as error:
            detail = f"{path.name} cannot run on input of shape {list(shape)}; check its model card."
            raise Unavailable("weights_unusable", detail) from error
        self._local = threading.local()

    def __call__(self, batch: Floats) -> list[Floats]:
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        outputs = self._local.request.infer(np.ascontiguousarray(batch, np.float32), share_inputs=True)
        return list(outputs.to_tuple())


def _read(path: Path, shape: Sequence[int]) -> Any:
    model = _core().read_model(path)
    # SFace's file lists its weights as inputs that nothing reads.
    inputs = [node for node in model.get_parameters() if node.output(0).get_target_inputs()]
    model = _openvino().Model(model.get_results(), inputs)
    model.reshape(list(shape))
    # With several streams, OpenVINO 2026.5 computes garbage from block-quantised weights left unfolded.
    passes = _openvino().passes.Manager()
    passes.register_pass(_openvino().passes.ConstantFolding())
    passes.run_passes(model)
    return model


def _compile(model: Any, *, streams: int, precision: str) -> Any:
    config = {
        "INFERENCE_NUM_THREADS": streams,
        "NUM_STREAMS": streams,
        "INFERENCE_PRECISION_HINT": precision,
        "ENABLE_CPU_PINNING": False,
        "ENABLE_HYPER_THREADING": True,
    }
    return _core().compile_model(model, "CPU", config)
