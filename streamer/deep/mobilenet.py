"""The default backbone, MobileNetV4-Conv-S, built from timm's weights without PyTorch."""

from pathlib import Path

import numpy as np
import onnx
from safetensors import SafetensorError
from safetensors.numpy import load_file

from streamer.deep.graph import Graph, batch_of
from streamer.errors import StreamerError

NAME = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
REVISION = "331fb803779522b685cf942e15f914fb6741c1eb"

_STRIDED = {
    "conv_stem",
    "blocks.0.0.conv",
    "blocks.1.0.conv",
    "blocks.2.0.dw_mid.conv",
    "blocks.3.0.dw_mid.conv",
}
_BOTTLENECKS_PER_STAGE = 6
_NORM_EPSILON = 1e-5


def mobilenet(weights_file: Path) -> onnx.ModelProto:
    """Build the graph that turns normalised frames into the last feature map, of 960 channels."""
    graph = Graph("backbone")

    def layer(value: str, convolution: str, norm: str, rectify: bool = True) -> str:
        kernel = weights[f"{convolution}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _NORM_EPSILON)
        value = graph.Conv(
            value,
            kernel * gain[:, None, None, None],
            weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"],
            strides=[2 if convolution in _STRIDED else 1] * 2,
            pads=[kernel.shape[-1] // 2] * 4,
            group=len(kernel) if ".dw_" in convolution else 1,
        )
        return graph.Relu(value) if rectify else value  # type: ignore[no-any-return]

    try:
        weights = load_file(weights_file)
        value = layer("normalised", "conv_stem", "bn1")
        for block in "0.0", "0.1", "1.0", "1.1":
            value = layer(value, f"blocks.{block}.conv", f"blocks.{block}.bn1")
        for stage in 2, 3:
            for number in range(_BOTTLENECKS_PER_STAGE):
                shortcut = value
                for part in "dw_start", "pw_exp", "dw_mid", "pw_proj":
                    name = f"blocks.{stage}.{number}.{part}"
                    if part.startswith("pw") or f"{name}.conv.weight" in weights:
                        value = layer(
                            value, f"{name}.conv", f"{name}.bn", part in {"pw_exp", "dw_mid"}
                        )
                value = graph.Add(value, shortcut) if number else value
        value = layer(value, "blocks.4.0.conv", "blocks.4.0.bn1")
    except (KeyError, OSError, SafetensorError):
        raise StreamerError(f"{weights_file}: not the weights of {NAME}") from None
    return graph.model([batch_of("normalised", 3, None, None)], [batch_of(value, None, None, None)])
