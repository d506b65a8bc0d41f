import os
import subprocess
import sys

import msgspec
import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROOT, json_lines, need, refusal, require, shared, streamer, windows

from streamer import Model, StreamerError
from streamer.analysis.networks import network_view
from streamer.deep.spec import RIDGE, NetworkSpec
from streamer.tasks.recipes import load_recipe
from streamer.video.files import VideoFile

onnx = require("onnx")
require("onnxruntime")

from streamer.deep.building import build_network
from streamer.deep.devices import open_session
from streamer.deep.graph import Graph, batch_of
from streamer.deep.head import add_head

SPEC = NetworkSpec(backbone="", size=(64, 64), rate=2)
VARIANTS = [
    {},
    {"alpha": 0.05},
    {"alpha": 1.0},
    {"theta": 0.1},
    {"function": "log"},
    {"matrix": "covariance"},
]


def reference_head(features, spec):
    features = features.astype(float)
    if spec.matrix == "kernel":
        rows = features / np.sqrt(np.square(features).sum(axis=1, keepdims=True) + 1e-12)
        matrix = np.exp(-spec.theta * np.square(rows[:, None] - rows).sum(axis=2))
    else:
        matrix = np.cov(features) * (features.shape[1] - 1)
        matrix /= np.trace(matrix) + 1e-12
    function = np.log if spec.function == "log" else lambda values: values**spec.alpha
    return naive.svec(naive.matrix_function(function, matrix + RIDGE * np.eye(len(matrix))))


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_the_head_matches_an_eigendecomposition(variant):
    spec = msgspec.structs.replace(SPEC, **variant)
    graph = Graph("test")
    add_head(graph, "map", 48, spec, "out")
    head = graph.model([batch_of("map", 48, 30)], [batch_of("out", None)])
    maps = np.maximum(np.random.default_rng(0).normal(size=(3, 48, 30)), 0).astype(np.float32)
    maps[1, :10], maps[1, 10:20], maps[2] = 0, maps[1, 20], 0  # dead, repeated and no features
    (found,) = open_session(head.SerializeToString(), "cpu", 1).run(None, {"map": maps})
    errors = [relative_error(a, reference_head(b, spec)) for a, b in zip(found, maps, strict=True)]
    assert errors[0] < 1e-4 and max(errors) < 1e-3


@pytest.fixture(scope="module")
def pretrained():
    try:
        return build_network(load_recipe("accurate").network)
    except StreamerError as error:
        need(False, str(error))


def test_the_shipped_network_on_real_and_black_frames(pretrained):
    graph = onnx.load_from_string(pretrained.graph.content)
    onnx.checker.check_model(graph)
    assert {node.domain for node in graph.graph.node} == {""}
    reduced = next(n for n in graph.graph.node if n.op_type == "MatMul").output[0]
    graph.graph.output.add(name=reduced)
    view, frames = network_view(pretrained.spec), []
    for path in sorted(shared("camera-videos").glob("*.m*")):
        with VideoFile(path) as video:
            frames.append(next(video.frames()).pixels(view))
    frames = np.array([*frames, 0 * frames[0]])
    found, _, maps = open_session(graph.SerializeToString(), "cpu", 1).run(
        None, {"streamer/frames": frames}
    )
    for ours, features in zip(found[:-1], maps, strict=False):
        assert relative_error(ours, reference_head(features, pretrained.spec)) < 1e-4
    assert np.isfinite(found[-1]).all()
    assert_allclose(pretrained.runner()(frames[2:3])["kspd"][0], found[2], atol=1e-4)


def test_the_built_backbone_equals_timms(pretrained):
    torch = require("torch")
    from streamer.deep.pretrained import timm_backbone

    frames = np.random.default_rng(0).integers(256, size=(1, 3, 256, 320), dtype=np.uint8)
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.no_grad():
        expected = timm_backbone(pretrained.spec)((torch.from_numpy(frames) / 255 - mean) / spread)
    assert_allclose(pretrained.runner()(frames)["mean"], expected.mean(dim=(2, 3)), atol=1e-3)


def without(module, *arguments, **options):
    program = f"""
import importlib.machinery as machinery
find = machinery.PathFinder.find_spec
machinery.PathFinder.find_spec = lambda name, *rest: None if name == {module!r} else find(name, *rest)
from streamer.cli import main
main()
"""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, **options)


def test_accurate_trains_without_torch_and_then_runs_offline(pretrained, clips, snow, tmp_path):
    path = tmp_path / "deep.model"
    done = without("torch", "train", clips, "--recipe", "accurate", "-o", path, "-j", 1)
    assert done.returncode == 0, done.stderr
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    scored = json_lines(streamer("score", snow, "-m", path, env=offline).stdout)
    assert [event["label"] for event in scored] == ["snow"] * 5

    (twin := tmp_path / "twin.mp4").write_bytes(snow.read_bytes())
    watched = streamer(
        "watch", snow, twin, "-m", path, "--publish", "tcp://127.0.0.1:*", env=offline
    )
    for source in snow, twin:
        events = [
            each for each in windows(json_lines(watched.stdout)) if each["source"] == str(source)
        ]
        for live, filed in zip(events, scored, strict=True):
            assert live["scores"] == pytest.approx(filed["scores"], abs=2e-3)

    assert "--backbone" in refusal(
        "train", clips, "--recipe", "accurate", "-o", path, "--device", "cpu", env=offline
    )
    (line,) = without("onnxruntime", "score", snow, "-m", path).stderr.splitlines()
    assert 'pip install ".[cpu]"' in line
    (line,) = without("torch", "train", clips, "--finetune", "-o", path).stderr.splitlines()
    assert 'pip install ".[train]"' in line


def test_cuda_with_no_gpu_is_refused(model_file, snow):
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert refusal("score", snow, "-m", model_file, "--device", "cuda", env=hidden).startswith(
        "--device cuda"
    )


def tiny_classifier(path):
    """A user's own network, exported whole and for a batch of one."""
    graph, rng = Graph("mine"), np.random.default_rng(0)
    features = graph.Relu(graph.Conv("image", rng.normal(size=(24, 3, 5, 5)), strides=[3, 3]))
    graph.MatMul(
        graph.Flatten(graph.GlobalAveragePool(features)), np.ones((24, 5)), output="logits"
    )
    value = onnx.helper.make_tensor_value_info
    onnx.save(graph.model([value("image", 1, [1, 3, 96, 128])], [value("logits", 1, [1, 5])]), path)
    return path


def test_own_backbone_with_stills_and_subspaces_of_frames(clips, snow, ffmpeg, tmp_path):
    recipe = (ROOT / "configs" / "deepkspd.toml").read_text()
    recipe += '[[channels]]\nname = "spans"\nmetric = "projection"\nreduce = 12\n'
    recipe += 'descriptor = {kind = "deep", output = "mean", frames = 3}\ncoder = {kind = "vlad", atoms = 2}\n'
    (tmp_path / "mine.toml").write_text(recipe)
    options = (
        "--recipe",
        tmp_path / "mine.toml",
        "--backbone",
        tiny_classifier(tmp_path / "mine.onnx"),
    )
    streamer("train", clips, "-o", tmp_path / "mine.model", *options, "-j", 2)
    model = Model.load(tmp_path / "mine.model")
    assert model.labeller.network.spec.size == (128, 96)
    still = ffmpeg("-i", snow, "-frames:v", 1, tmp_path / "still.png")
    assert {
        max(e.scores, key=e.scores.get) for path in (snow, still) for e in model.score(path)
    } == {"snow"}


def test_overlapping_windows_run_each_frame_once(clips, snow, tmp_path, monkeypatch):
    from streamer.deep.network import Runner

    options = "--recipe", "accurate", "--backbone", tiny_classifier(tmp_path / "mine.onnx")
    streamer("train", clips, "-o", tmp_path / "mine.model", *options, "-j", 1)
    counts, run = [], Runner.__call__
    monkeypatch.setattr(
        Runner, "__call__", lambda self, frames: counts.append(len(frames)) or run(self, frames)
    )
    assert len(list(Model.load(tmp_path / "mine.model").score(snow))) == 5
    assert sum(counts) == 11  # 5.4 s at two a second


def test_a_file_that_is_no_backbone_is_refused(tmp_path):
    for name in "text.onnx", "text.safetensors":
        (path := tmp_path / name).write_text("not a network")
        with pytest.raises(StreamerError, match=f"{name}: not "):
            build_network(msgspec.structs.replace(SPEC, backbone=str(path)))
