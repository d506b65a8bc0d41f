"""The GPU path, with a stand-in for ONNX Runtime's CUDA provider that computes on the CPU."""

import contextlib
import os
import re
import subprocess
import sys

import pytest
from support import (
    ROOT,
    eventually,
    free_port,
    json_lines,
    listening,
    refusal,
    require,
    running,
    streamer,
)

require("onnx")
require("onnxruntime")

from test_deep import tiny_classifier

STAND_IN = """
import os, onnxruntime as ort

CUDA = "CUDAExecutionProvider"

class Session(ort.InferenceSession):
    def __init__(self, graph, options, providers, **rest):
        super().__init__(graph, options, ["CPUExecutionProvider"])
        self.is_cuda = providers[0][0] == CUDA
        if self.is_cuda and self.get_inputs()[0].name != "in":
            with open(os.environ["GPU_LOG"], "a") as log:
                print(os.getpid(), file=log)

    def get_providers(self):
        return [CUDA] * self.is_cuda + super().get_providers()

    def run(self, *arguments):
        if self.is_cuda and os.environ.get("NO_CUDNN"):
            raise RuntimeError("Failed to load\\nlibcudnn.so.9")
        return super().run(*arguments)

ort.InferenceSession = Session
ort.get_available_providers = lambda: [CUDA, "CPUExecutionProvider"]
ort.preload_dlls = lambda: print("Skip loading CUDA DLLs")
"""


@pytest.fixture(scope="module")
def deep_model(clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    backbone = tiny_classifier(folder / "mine.onnx")
    streamer("train", clips, "-o", folder / "deep.model", "--backbone", backbone, "-j", 1)
    return folder / "deep.model"


@pytest.fixture
def gpu(tmp_path):
    """The environment of a machine with a GPU. Each load of a network onto it is logged."""
    (tmp_path / "sitecustomize.py").write_text(STAND_IN)
    (log := tmp_path / "loads").touch()
    return os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}", "GPU_LOG": str(log)}


def loads(tmp_path):
    return (tmp_path / "loads").read_text().split()


def test_a_missing_cudnn_is_found_at_once_and_named(gpu, deep_model, snow, tmp_path):
    broken = gpu | {"NO_CUDNN": "1"}
    line = refusal("score", snow, "-m", deep_model, "--device", "cuda", env=broken)
    assert "Failed to load libcudnn.so.9" in line
    done = streamer("score", snow, "-m", deep_model, env=broken)
    assert re.search("on the CPU: .*libcudnn", done.stderr) and len(json_lines(done.stdout)) == 5
    only_gpu = "import streamer.cli.doctor as d; d._installed = lambda *_: ['onnxruntime-gpu 1']; d._deep()"
    done = subprocess.run([sys.executable, "-c", only_gpu], env=broken, capture_output=True)
    assert b"no usable GPU: Failed to load libcudnn" in done.stderr


def test_local_jobs_share_one_copy_of_the_network_and_print_only_events(
    gpu, deep_model, clips, tmp_path
):
    done = streamer("score", clips, "-m", deep_model, "-j", 3, env=gpu)
    assert "on the GPU" in done.stderr and len(json_lines(done.stdout)) == 24
    assert len(loads(tmp_path)) == 1


def test_the_device_reaches_a_clusters_workers(gpu, deep_model, snow, tmp_path):
    require("distributed")
    address, dask = f"tcp://127.0.0.1:{(port := free_port())}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with contextlib.ExitStack() as stack:
        quiet = {"stderr": subprocess.DEVNULL, "env": gpu}
        stack.enter_context(running([*dask, "scheduler", "--port", port, *local], **quiet))
        eventually(lambda: listening(port))
        command = [*dask, "worker", address, "--nthreads", 1, "--no-nanny", *local]
        worker = stack.enter_context(running(command, **quiet))
        for device, expected in ("cpu", []), ("cuda", [str(worker.pid)]):
            streamer("score", snow, "-m", deep_model, "--scheduler", address, "--device", device)
            assert loads(tmp_path) == expected


def test_the_device_reaches_the_inference_process(gpu, deep_model, snow, tmp_path):
    for device, expected in ("cpu", 0), ("cuda", 1):
        arguments = "-m", deep_model, "--device", device, "--publish", "tcp://127.0.0.1:*"
        assert '"label":"snow"' in streamer("watch", snow, *arguments, env=gpu).stdout
        assert len(loads(tmp_path)) == expected
