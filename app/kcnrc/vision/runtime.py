"""Runs ONNX networks on the CPU with OpenVINO."""

import sys
import threading
from collections import deque
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kcnrc.errors import Unavailable
from kcnrc.plumbing import memory
from kcnrc.plumbing.arrays import Floats
from kcnrc.plumbing.cpu import activity, usable_cores

_WIDEST = 4  # Networks this small gain nothing from more threads.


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
    """One network, callable from any thread. Takes float32 (batch, channel, height, width).

    A lone request spreads over several cores, which is quickest. Side by side, each takes one, which wastes least.
    """

    def __init__(self, path: Path, shape: Sequence[int], *, exact: bool = False) -> None:
        """Unless `exact`, a CPU with bfloat16 computes in it."""
        # Arm's default is float16, whose range some embedders overflow.
        bfloat16 = not exact and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        cores, precision = usable_cores(), "bf16" if bfloat16 else "f32"
        try:
            # Models imported from one compiled form share its weights; each compiled apart would hold a copy.
            compiled = _core().compile_model(_read(path, shape), "CPU", _config(precision, 1, 1)).export_model()
            memory.release()
            self._weights = _openvino().Tensor(np.frombuffer(compiled.getbuffer(), np.uint8), shared_memory=True)
            self._shared = wide = _core().import_model(self._weights, "CPU", _config(precision, cores, cores))
            if cores > 1:
                wide = _core().import_model(self._weights, "CPU", _config(precision, 1, min(cores, _WIDEST)))
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            detail = f"{path.name} cannot run on input of shape {list(shape)}; check its model card. OpenVINO: {cause}"
            raise Unavailable("weights_unusable", detail) from error
        self._wide = wide.create_infer_request()
        self._wide_in_use = threading.Lock()
        self._idle_requests: deque[Any] = deque()

    def __call__(self, batch: Floats) -> list[Floats]:
        with activity.working() as alone:
            if alone and self._wide_in_use.acquire(blocking=False):
                try:
                    return _infer(self._wide, batch)
                finally:
                    self._wide_in_use.release()
            return self._on_one_core(batch)

    def both_ways(self, batch: Floats) -> list[Floats]:
        """The first output, as computed alone and side by side."""
        with self._wide_in_use:
            return [_infer(self._wide, batch)[0], self._on_one_core(batch)[0]]

    def _on_one_core(self, batch: Floats) -> list[Floats]:
        try:
            request = self._idle_requests.pop()
        except IndexError:
            request = self._shared.create_infer_request()
        outputs = _infer(request, batch)
        self._idle_requests.append(request)
        return outputs


def _infer(request: Any, batch: Floats) -> list[Floats]:
    return list(request.infer(np.ascontiguousarray(batch, np.float32), share_inputs=True).to_tuple())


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


def _config(precision: str, streams: int, threads: int) -> dict[str, Any]:
    return {
        "INFERENCE_NUM_THREADS": threads,
        "NUM_STREAMS": streams,
        "INFERENCE_PRECISION_HINT": precision,
        "ENABLE_CPU_PINNING": False,
        "ENABLE_HYPER_THREADING": True,
    }
