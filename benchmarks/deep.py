"""The `accurate` recipe and its network. STREAMER_DEVICE=cuda moves `network` to a GPU."""

import copy
import sys
from functools import partial
from types import SimpleNamespace

import av
import msgspec
import numpy as np

from benchmarks.accuracy import describe_all, few_shot, verdicts
from benchmarks.harness import (
    BARE_DECODE,
    CACHE,
    DATA,
    MEASURED_SETS,
    STREAMER,
    best_time,
    evaluate,
    header,
    index,
    model,
    percent,
    row,
    run,
    street,
)
from streamer import Model
from streamer.analysis.recipe import ChannelSpec
from streamer.coding.vlad import unit
from streamer.datasets.items import load_items
from streamer.datasets.splits import held_out_splits
from streamer.deep.building import build_network, load_backbone
from streamer.deep.devices import choose_device, open_session
from streamer.deep.network import Runner
from streamer.deep.spec import PIXEL_MEAN, PIXEL_SPREAD, RIDGE
from streamer.jobs.runtime import Runtime
from streamer.learn.report import Report
from streamer.tasks.recipes import load_recipe

ACCURATE = load_recipe("accurate")
BACKBONES = [
    ("timm/resnet18.a1_in1k", (224, 224)),
    ("timm/vit_small_patch14_dinov2.lvd142m", (112, 112)),
    ("timm/mobilenetv3_large_100.ra_in1k", (320, 256)),
    (ACCURATE.network.backbone, (224, 224)),
    (ACCURATE.network.backbone, (320, 256)),
]
SUBSPACES = {
    "name": "subspaces",
    "descriptor": {"kind": "deep", "output": "mean", "frames": 2},
    "metric": "projection",
    "coder": {"kind": "vlad", "atoms": 8},
}


def only(data, names):
    """The same described items, as if the recipe had only some of its channels.

    A single channel is also left without the moving regions.
    """
    kept = [n for n, channel in enumerate(data.recipe.channels) if channel.name in names]
    part = copy.copy(data)
    channels = tuple(data.recipe.channels[n] for n in kept)
    network = data.recipe.network if {"kspd", "mean", "subspaces"} & set(names) else None
    moving = data.recipe.moving if len(names) > 1 else None
    part.recipe = msgspec.structs.replace(
        data.recipe, channels=channels, network=network, moving=moving
    )
    part._hops = [[[hop[n] for n in (*kept, -2, -1)] for hop in hops] for hops in data._hops]
    return part


def channels():
    """Percent of clips on each set's own folds; in brackets, from 5 clips a class."""
    extra = msgspec.convert(SUBSPACES, ChannelSpec)
    recipe = msgspec.structs.replace(ACCURATE, channels=(*ACCURATE.channels, extra))
    sets = [describe_all(load_items(DATA / name), recipe) for name in MEASURED_SETS]
    fused = [channel.name for channel in ACCURATE.channels]
    header("Channels", *MEASURED_SETS)
    for names in fused, *([name] for name in ("kspd", "mean", "subspaces", "motion", "texture")):
        cells = []
        for data in (only(each, names) for each in sets):
            full, few = (
                Report.of(verdicts(data, splits))
                for splits in (held_out_splits(data.items), few_shot(data))
            )
            cells.append(f"{percent(full.accuracy)} ({percent(few.accuracy)})")
            cells[-1] += f", named right {percent(full.named_right)}" if names is fused else ""
        row("`accurate`" if names is fused else names[0], *cells)


def accurate():
    """Percent of clips that `evaluate --recipe accurate` gets right, on each set's own folds."""
    header("Data", "Accuracy", "95% interval", "Named right")
    for name in MEASURED_SETS:
        found = evaluate(DATA / name, "--recipe", "accurate")
        interval = "–".join(map(percent, found["interval"]))
        row(name, percent(found["accuracy"]), interval, percent(found["named_right"]))


def cost():
    """CPU milliseconds per second of 640×360 video, beyond decoding and start-up."""
    trained = model("cctv-fights", "accurate")
    commands = (sys.executable, "-c", BARE_DECODE), (*STREAMER, "score", "-j", 1, "-m", trained)
    bare, ours = (
        (run(*command, street("640x360", 240)).cpu - run(*command, street("640x360", 2)).cpu) / 238
        for command in commands
    )
    from streamer.deep.pretrained import exported, timm_backbone

    spec = msgspec.structs.replace(
        ACCURATE.network, backbone="timm/resnet18.a1_in1k", size=(224, 224)
    )
    session = open_session(exported(timm_backbone(spec), spec).SerializeToString(), "cpu", 1)
    baseline = best_time(
        lambda: session.run(None, {"normalised": np.ones((2, 3, 224, 224), np.float32)}), 2
    )
    header("ResNet-18 alone, 224 px, two frames a second", "`accurate`, all of it", "Share")
    row(f"{1000 * baseline:.0f}", f"{1000 * (ours - bare):.0f}", f"{(ours - bare) / baseline:.2f}")


def network():
    """Milliseconds per frame on one thread: the shipped graph, and eager PyTorch with `eigh`."""
    import torch

    from streamer.deep import layers
    from streamer.deep.pretrained import timm_backbone

    torch.set_num_threads(1)
    device, spec = choose_device(Runtime.of_user().device), ACCURATE.network
    runner = Runner(build_network(spec), device, threads=1)
    eager = layers.DeepKSPD(timm_backbone(spec), 960, 2, spec.features).to(device).eval()

    @torch.inference_mode()
    def peer(frames):
        pixels = (torch.from_numpy(frames).to(device) / 255 - 0.45) / 0.225
        kernel = eager.matrix(eager.reduction(eager.backbone(pixels).flatten(2)))
        values, vectors = torch.linalg.eigh(kernel)
        return eager.triangle((vectors * (values + RIDGE).sqrt()[:, None]) @ vectors.mT).cpu()

    header("Device", "Batch", "PyTorch", "ONNX Runtime", "Faster by")
    for batch in 2, 64:
        frames = np.random.default_rng(0).integers(
            256, size=(batch, 3, *spec.size[::-1]), dtype=np.uint8
        )
        slow, quick = (
            best_time(lambda f=f, x=frames: f(x), 2) * 1000 / batch for f in (peer, runner)
        )
        row(device, batch, f"{slow:.2f}", f"{quick:.2f}", f"{slow / quick:.1f}×")


def finetuning():
    """`--recipe deepkspd --finetune` on ucf101-9, tested on its first fold."""
    header("", "Accuracy", "Windows", "θ", "α", "Seconds")
    for name, epochs in ("Frozen start", 0), ("Fine-tuned", 4):
        path = CACHE / f"tuned-{epochs}.model"
        options = "--recipe", "deepkspd", "--finetune", "--epochs", epochs
        seconds = run(*STREAMER, "train", DATA / "ucf101-9", "-o", path, *options).wall
        trained = Model.load(path)
        report, spec = trained.held_out, trained.labeller.network.spec
        figures = percent(report.accuracy), percent(report.window_accuracy)
        row(name, *figures, f"{spec.theta:.3f}", f"{spec.alpha:.3f}", f"{seconds:.0f}")


def backbones():
    """Each output alone, in percent of ucf101-9 without its first fold, at a frame a second."""
    items = [item for item in load_items(DATA / "ucf101-9") if item.fold != "0"]
    deep = tuple(channel for channel in ACCURATE.channels if channel.name in {"mean", "kspd"})
    header("Backbone", "Input", "CPU ms a frame", "Mean pooled", "KSPD")
    for name, size in BACKBONES:
        spec = msgspec.structs.replace(ACCURATE.network, backbone=name, size=size, rate=1)
        data = describe_all(items, msgspec.structs.replace(ACCURATE, network=spec, channels=deep))
        frame = np.zeros((1, 3, *size[::-1]), np.uint8)
        cost = best_time(partial(data.network.runner(), frame))
        splits = held_out_splits(data.items)
        found = (Report.of(verdicts(only(data, [output]), splits)) for output in ("mean", "kspd"))
        row(
            f"`{name}`",
            "×".join(map(str, size)),
            f"{1000 * cost:.0f}",
            *(percent(r.accuracy) for r in found),
        )


def quantised():
    """The default backbone in int8, calibrated on frames of ucf101-9 and compared on others."""
    import onnx
    from onnxruntime import quantization

    def first_frame(clip):
        frame = next(av.open(clip["path"]).decode(video=0))
        pixels = frame.to_ndarray(format="rgb24", width=320, height=256) / 255
        return ((pixels - PIXEL_MEAN) / PIXEL_SPREAD).astype(np.float32).transpose(2, 0, 1)

    frames = np.stack(list(map(first_frame, index("ucf101-9")[::8])))
    feeds = ({"normalised": frame[None]} for frame in frames[::2])
    exact, coarse = CACHE / "float32.onnx", CACHE / "int8.onnx"
    onnx.save(load_backbone(ACCURATE.network), exact)
    quantization.quantize_static(
        exact,
        coarse,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    costs, features = [], []
    for session in (open_session(path.read_bytes(), "cpu", 1) for path in (exact, coarse)):
        costs.append(500 * best_time(partial(session.run, None, {"normalised": frames[:2]}), 2))
        means = session.run(None, {"normalised": frames[1::2]})[0].mean(axis=(2, 3))
        features.append(unit(means - means.mean(axis=0)))
    header("float32, ms a frame", "int8", "Cosine between their centred mean features")
    row(*(f"{cost:.1f}" for cost in costs), f"{np.vecdot(*features).mean():.2f}")


PARTS = [accurate, channels, cost, network, finetuning, backbones, quantised]
