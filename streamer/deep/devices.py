"""Choosing where networks run, and opening ONNX Runtime sessions there."""

import logging
import os
from types import ModuleType
from typing import Any

from streamer.errors import StreamerError

log = logging.getLogger(__name__)

DEVICES = "auto", "cpu", "cuda"
_VARIABLE = "STREAMER_DEVICE"
_CUDA = "CUDAExecutionProvider"
INSTALL_HINT = 'in streamer\'s folder, run: pip install ".[cpu]" (or ".[gpu]" for an NVIDIA GPU)'


def runtime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    try:
        import onnxruntime
    except ImportError:
        raise StreamerError(f"Deep features need ONNX Runtime; {INSTALL_HINT}") from None
    return onnxruntime  # type: ignore[no-any-return]


def open_session(graph: bytes, device: str, threads: int) -> Any:
    """On `device` or not at all: left alone, ONNX Runtime would fall back to the CPU in silence."""
    ort = runtime()
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if device == "cpu":
        return ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
    if _CUDA not in ort.get_available_providers():
        raise StreamerError(
            '--device cuda needs onnxruntime-gpu: uninstall onnxruntime, then pip install ".[gpu]"'
        )
    ort.set_default_logger_severity(4)
    ort.preload_dlls()
    unusable = StreamerError(
        "--device cuda: no usable GPU; check the driver with nvidia-smi, or use --device cpu"
    )
    # TF32 keeps ten bits, and the ladder's twenty squarings need them all.
    # By default, convolutions are tuned anew for each size of batch, which would stall cameras.
    providers = [
        (_CUDA, {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}),
        "CPUExecutionProvider",
    ]
    try:
        session = ort.InferenceSession(graph, options, providers, enable_fallback=False)
    except Exception:  # ONNX Runtime's errors have no common base
        raise unusable from None
    if _CUDA not in session.get_providers():
        raise unusable
    return session


def choose_device(wanted: str | None = None) -> str:
    """Settle on `cpu` or `cuda`, for this process and those that it starts."""
    wanted = (wanted or os.environ.get(_VARIABLE, "auto")).lower()
    if wanted not in DEVICES:
        raise StreamerError(f"--device must be one of {', '.join(DEVICES)}, not {wanted}")
    chosen = "cpu"
    if wanted != "cpu":
        try:
            open_session(_probe(), "cuda", threads=1)
            chosen = "cuda"
        except StreamerError:
            if wanted == "cuda":
                raise
    if wanted == "auto":
        log.info(
            "Running the network on %s", "the GPU" if chosen == "cuda" else "the CPU: no usable GPU"
        )
    os.environ[_VARIABLE] = chosen
    return chosen


def use_device(device: str | None, is_needed: bool) -> None:
    """Settled before any work, so that a missing GPU or extra is the only thing said."""
    if is_needed:
        runtime()
    if is_needed or device not in {None, "auto", "cpu"}:
        choose_device(device)


def _probe() -> bytes:
    runtime()
    from streamer.deep.graph import Graph, batch_of

    graph = Graph("probe")
    graph.Relu("in", output="out")
    return graph.model([batch_of("in")], [batch_of("out")]).SerializeToString()  # type: ignore[no-any-return]
