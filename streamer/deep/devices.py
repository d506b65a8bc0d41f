"""Choosing where networks run, and opening ONNX Runtime sessions there."""

import contextlib
import io
import logging
import os
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

from streamer.errors import StreamerError

log = logging.getLogger(__name__)

DEVICES = "auto", "cpu", "cuda"
_CUDA = "CUDAExecutionProvider"
INSTALL_HINT = 'in streamer\'s folder, run: pip install ".[cpu]" (or ".[gpu]" for an NVIDIA GPU)'


def onnx_runtime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the library has no other switch that acts at import
    try:
        import onnxruntime
    except ImportError:
        raise StreamerError(f"Deep features need ONNX Runtime; {INSTALL_HINT}") from None
    return onnxruntime  # type: ignore[no-any-return]


def words_fault() -> str | None:
    """Say how to get what search by words needs, or give None if it is installed."""
    if all(map(find_spec, ["onnx", "onnxruntime", "safetensors", "sentencepiece"])):
        return None
    return f"Words need an extra; {INSTALL_HINT}"


def open_session(graph: bytes, device: str, threads: int, in_bytes: bool = False) -> Any:
    """Open a graph on `device`, or raise. Left alone, ONNX Runtime would quietly use the CPU."""
    ort = onnx_runtime()
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if device == "cpu":
        if in_bytes and _bytes_overflow():
            options.add_session_config_entry("session.x64quantprecision", "1")
        return ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
    # TF32 keeps ten bits, and the ladder's twenty squarings need them all.
    # By default, convolutions are tuned anew for each size of batch, which would stall cameras.
    providers = [
        (_CUDA, {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}),
        "CPUExecutionProvider",
    ]
    try:
        session = ort.InferenceSession(graph, options, providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise StreamerError(_one_line(error)) from None
    if _CUDA not in session.get_providers():
        raise StreamerError("ONNX Runtime's CUDA provider did not start")
    return session


@cache
def _bytes_overflow() -> bool:
    """Whether this CPU's quick product of bytes is wrong, as on x86 without VNNI.

    ONNX Runtime's remedy doubles the cost even where it is not needed.
    """
    from onnx import TensorProto

    from streamer.deep.graph import Graph, batch_of

    graph = Graph("probe")
    graph.MatMulInteger("in", np.full((64, 16), 127, np.int8), output="out")
    ends = (
        [batch_of("in", 64, kind=TensorProto.UINT8)],
        [batch_of("out", 16, kind=TensorProto.INT32)],
    )
    session = open_session(graph.model(*ends).SerializeToString(), "cpu", threads=1)
    (product,) = session.run(None, {"in": np.full((8, 64), 255, np.uint8)})
    return bool((product != 64 * 127 * 255).any())


@cache
def choose_device(wanted: str) -> str:
    """Turn `auto`, `cpu` or `cuda` into the device that this process will use."""
    onnx_runtime()
    fault = None if wanted == "cpu" else _gpu_fault()
    if fault and wanted == "cuda":
        raise StreamerError(f"--device cuda: no usable GPU: {fault}")
    if wanted == "auto":
        log.info("Running the network on %s", f"the CPU: {fault}" if fault else "the GPU")
    return "cpu" if fault or wanted == "cpu" else "cuda"


def _gpu_fault() -> str | None:
    """Say why the GPU cannot be used, having tried to run a small network on it.

    cuDNN and cuBLAS are loaded only when a convolution and a matrix product first run, so a
    session can open without them and fail later.
    """
    ort = onnx_runtime()
    if _CUDA not in ort.get_available_providers():
        return 'this ONNX Runtime has no CUDA; uninstall onnxruntime, then pip install ".[gpu]"'
    from streamer.deep.graph import Graph, batch_of

    graph = Graph("probe")
    graph.MatMul(graph.Conv("in", np.ones((2, 1, 3, 3))), np.ones((2, 2)), output="out")
    probe = graph.model([batch_of("in", 1, 4, 4)], [batch_of("out", 2, 2, 2)])
    ort.set_default_logger_severity(4)
    # The library prints its complaints, and standard output may be carrying events.
    with contextlib.redirect_stdout(complaints := io.StringIO()):
        try:
            ort.preload_dlls()
            session = open_session(probe.SerializeToString(), "cuda", threads=1)
            session.run(None, {"in": np.ones((1, 1, 4, 4), np.float32)})
        except Exception as error:  # ONNX Runtime's errors have no common base
            causes = _one_line(error), _one_line(complaints.getvalue())
            return "; ".join([*filter(None, causes), "check the driver with nvidia-smi"])
    return None


def _one_line(text: object) -> str:
    return " ".join(str(text).split())[:500]
