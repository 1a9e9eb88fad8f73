"""The peers: OpenCV's bare recipe in processes of its own, and DeepFace's server in an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from devtools.faces import WEIGHTS
from devtools.server import free_port, is_listening, wait_until

DEEPFACE = Path("results/deepface").resolve()
# DeepFace loads SFace's float file; this unpacks the published 8-bit weights into one.
_TO_FLOAT = """
import sys, onnx, onnxruntime as ort
model = onnx.load(sys.argv[1])
del model.graph.input[1:]
model.ir_version = 10
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.add_session_config_entry("session.disable_quant_qdq", "1")
options.optimized_model_filepath, options.log_severity_level = sys.argv[2], 3
ort.InferenceSession(model.SerializeToString(), options)
"""
_AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "OPENCV_IPP": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_ENABLE_CPU_FEATURES": "X86_V3",
}
_QUIET = {
    "ORT_DISABLE_TELEMETRY": "1",
    "DEEPFACE_HOME": str(DEEPFACE),
    "DEEPFACE_LOG_LEVEL": "40",
    "OPENCV_LOG_LEVEL": "ERROR",
}


def on_cores(cores: int, *, avx2: bool = False) -> list[str]:
    """What goes before a command to give it that many cores, and with `avx2` no newer instructions."""
    held = ["env", *(f"{name}={value}" for name, value in _AVX2_ONLY.items())] if avx2 else []
    return [*held, "taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]


@contextmanager
def recipe(*, cores: int, threads: int | None = None, avx2: bool = False, with_liveness: bool = False):
    """Yields a function that times each of some photos from bytes to vector, in ms."""
    command = [*on_cores(cores, avx2=avx2), sys.executable, "-m", "benchmarks.peers"]
    command += [str(threads or cores), str(with_liveness)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def milliseconds(paths: list[Path]) -> list[float]:
            print(json.dumps(list(map(str, paths))), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield milliseconds


def _install_deepface() -> None:
    weights = DEEPFACE / ".deepface/weights"
    if (sface := weights / "face_recognition_sface_2021dec.onnx").exists():
        return
    subprocess.run([sys.executable, "-m", "venv", DEEPFACE], check=True)
    subprocess.run([DEEPFACE / "bin/pip", "install", "-qq", "deepface[api]==0.0.103", "onnx"], check=True)
    weights.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(yunet := next(WEIGHTS.glob("*yunet*.onnx")), weights / yunet.name)
    command = [DEEPFACE / "bin/python", "-c", _TO_FLOAT, next(WEIGHTS.glob("*sface*.onnx")), sface]
    subprocess.run(command, check=True, env=os.environ | _QUIET)


@contextmanager
def deepface(database: Path, workers: int):
    _install_deepface()
    port = free_port()
    settings = _QUIET | {"DEEPFACE_DATABASE_TYPE": "sqlite", "DEEPFACE_CONNECTION_DETAILS": str(database)}
    command = [*on_cores(2), DEEPFACE / "bin/gunicorn", f"--workers={workers}", f"--bind=127.0.0.1:{port}"]
    command += ["--log-level=error", "deepface.api.src.app:create_app()"]

    with subprocess.Popen(command, env=os.environ | settings, cwd=database.parent) as process:
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            process.terminate()


if __name__ == "__main__":
    import cv2

    from benchmarks.recipe import embed

    cv2.setNumThreads(int(sys.argv[1]))
    for line in sys.stdin:
        times = []
        for photo in [Path(name).read_bytes() for name in json.loads(line)]:
            started = time.perf_counter()
            embed(photo, with_liveness=sys.argv[2] == "True")
            times.append((time.perf_counter() - started) * 1e3)
        print(json.dumps(times), flush=True)
