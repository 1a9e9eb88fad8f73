"""Runs ONNX networks on the CPU with OpenVINO."""

import os
import platform
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from kcnrc.errors import Unavailable
from kcnrc.plumbing import memory
from kcnrc.plumbing.arrays import Floats, Pixels
from kcnrc.plumbing.cpu import activity, usable_cores
from kcnrc.vision import eight_bit

_MOST_CORES = 4  # Each costs a network 7 MB, and neither one request nor one interpreter can use more.
_on_one_core = threading.Event()


@cache
def _openvino() -> Any:
    # OpenVINO imports its model converter if it can, and the converter sends telemetry.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino.passes
    import openvino.preprocess

    return openvino


@cache
def _core() -> Any:
    return _openvino().Core()


def keep_to_one_core() -> None:
    """For a process that shares the cores with others like it. It holds for the networks that are loaded later."""
    _on_one_core.set()


class Network:
    """One network, callable from any thread. It takes RGB images as (image, height, width, channel).

    A lone request spreads over several cores, which is quickest. Side by side, each takes one, which wastes least.
    """

    def __init__(
        self,
        path: Path,
        shape: Sequence[int],
        channels: Literal["rgb", "bgr"],
        *,
        mean: float = 0,
        std: float = 1,
        activations: Path | None = None,
        output: Callable[[Any, list[Any]], Any] | None = None,
        most_cores: int = _MOST_CORES,
    ) -> None:
        """`shape` is (image, channel, height, width). With `activations`, x86 does most of the work in eight bits.

        The result is the first output, or what `output` builds from OpenVINO's operations and all the outputs.
        """
        self._takes_bgr = channels == "bgr"
        self.images_shape = shape[0], shape[2], shape[3], shape[1]
        cores = 1 if _on_one_core.is_set() else min(usable_cores(), most_cores)
        precision = "bf16" if _has_bfloat16() else "f32"  # Arm's default is float16, which some embedders overflow.
        try:
            model = read_model(path, shape)
            if activations and platform.machine() == "x86_64":
                eight_bit.quantise(model, eight_bit.Activations.of_each_layer(activations))
            outputs = [result.input_value(0) for result in model.get_results()]
            chosen = output(_openvino().opset13, outputs).output(0) if output else outputs[0]
            model = _taking_pixels(_openvino().Model([chosen], model.get_parameters()), mean, std)
            self._shared = wide = _core().compile_model(model, "CPU", _config(precision, 1, 1))
            del model
            if cores > 1:  # Models imported from one compiled form share its weights; compiled apart, they would not.
                compiled = np.frombuffer(wide.export_model().getbuffer(), np.uint8)
                del self._shared, wide
                memory.release()
                self._weights = _openvino().Tensor(compiled, shared_memory=True)
                self._shared = _core().import_model(self._weights, "CPU", _config(precision, cores, cores))
                wide = _core().import_model(self._weights, "CPU", _config(precision, 1, cores))
        except RuntimeError as error:
            cause = " ".join(str(error).split())
            detail = f"{path.name} cannot run on input of shape {list(shape)}; check its model card. OpenVINO: {cause}"
            raise Unavailable("weights_unusable", detail) from error
        self._wide = _Request(wide, self._takes_bgr)
        self._wide_in_use = threading.Lock()
        self._idle_requests: deque[_Request] = deque()

    def __call__(self, images: Pixels) -> Floats:
        with activity.working() as alone:
            if alone and self._wide_in_use.acquire(blocking=False):
                try:
                    return self._wide(images)
                finally:
                    self._wide_in_use.release()
            return self._on_one_core(images)

    def both_ways(self, images: Pixels) -> list[Floats]:
        """The result, as computed alone and side by side."""
        with self._wide_in_use:
            return [self._wide(images), self._on_one_core(images)]

    def _on_one_core(self, images: Pixels) -> Floats:
        try:
            request = self._idle_requests.pop()
        except IndexError:
            request = _Request(self._shared, self._takes_bgr)
        result = request(images)
        self._idle_requests.append(request)
        return result


class _Request:
    """Runs a network in buffers of its own, which spares OpenVINO's checks and conversions in Python."""

    def __init__(self, compiled: Any, takes_bgr: bool) -> None:
        self._request, self._takes_bgr = compiled.create_infer_request(), takes_bgr
        self._input, self._output = self._request.get_input_tensor().data, self._request.get_output_tensor().data

    def __call__(self, images: Pixels) -> Floats:
        for image, target in zip(images, self._input, strict=True):
            target[...] = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if self._takes_bgr else image
        self._request.infer(share_outputs=True)
        return np.array(self._output, np.float32)


def _taking_pixels(model: Any, mean: float, std: float) -> Any:
    """As floats: OpenVINO would transpose bytes twice before it converts them."""
    openvino = _openvino()
    steps = openvino.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    if (mean, std) != (0, 1):
        steps.input().preprocess().mean(mean).scale(std)
    return steps.build()


def _has_bfloat16() -> bool:
    """OpenVINO also reports it where oneDNN is held to older instructions, and then fails."""
    is_held = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper() != "ALL"
    return not is_held and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def read_model(path: Path, shape: Sequence[int]) -> Any:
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
