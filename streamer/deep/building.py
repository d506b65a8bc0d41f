"""Building one self-contained ONNX graph from a recipe's `[network]` table."""

from pathlib import Path

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.deep.devices import INSTALL_HINT, open_session
from streamer.deep.network import SceneNetwork
from streamer.deep.spec import PIXEL_MEAN, PIXEL_SPREAD, NetworkSpec
from streamer.downloads import fetch
from streamer.errors import StreamerError
from streamer.userfiles import Blob, file_errors

try:
    import onnx
    from google.protobuf.message import DecodeError

    from streamer.deep import mobilenet, siglip
    from streamer.deep.checkpoints import Checkpoint
    from streamer.deep.graph import Graph, batch_of
    from streamer.deep.head import add_head, fixed_reduction
except ImportError:
    raise StreamerError(f"Deep features need an extra; {INSTALL_HINT}") from None

_LEAST_OPSET = 13


def load_backbone(spec: NetworkSpec) -> onnx.ModelProto:
    path = Path(spec.backbone).expanduser()
    if path.suffix.lower() == ".onnx":
        with file_errors(path):
            try:
                return onnx.load(path)
            except (DecodeError, onnx.checker.ValidationError):
                raise StreamerError(f"{path}: not an ONNX model") from None
    if path.exists():
        return mobilenet.mobilenet(path / "model.safetensors" if path.is_dir() else path)
    if spec.backbone == mobilenet.NAME:
        advice = "get it on another machine, and name its folder with --backbone"
        return mobilenet.mobilenet(
            fetch(mobilenet.NAME, "model.safetensors", advice, mobilenet.REVISION)
        )
    from streamer.deep.pretrained import exported, timm_backbone

    return exported(timm_backbone(spec), spec)


def build_network(
    spec: NetworkSpec, backbone: onnx.ModelProto | None = None, reduction: Floats | None = None
) -> SceneNetwork:
    """Normalisation, backbone and head. A backbone of a fixed input size overrules `spec.size`."""
    if spec.kind == "words":
        return _words_network(spec)
    model = backbone or load_backbone(spec)
    name, size = _free_input(model, spec)
    feature_map, shape = _feature_map(model, name, size, spec.backbone)

    before = Graph("streamer/input")
    mean, spread = (255 * np.array(each)[:, None, None] for each in (PIXEL_MEAN, PIXEL_SPREAD))
    pixels = before.Cast("streamer/frames", to=onnx.TensorProto.FLOAT)
    before.Mul(before.Sub(pixels, mean), 1 / spread, output=name)

    after = Graph("streamer/head")
    if len(shape) == 3:  # a transformer's tokens
        channels = shape[2]
        rows = after.Transpose(feature_map, perm=[0, 2, 1])
    else:
        channels = shape[1]
        rows = after.Reshape(feature_map, [0, 0, -1])
    after.Flatten(after.GlobalAveragePool(rows), output="streamer/mean")
    reduction = fixed_reduction(channels, spec.features) if reduction is None else reduction
    d = len(reduction)
    add_head(after, after.MatMul(reduction, rows), d, spec, output="streamer/kspd")

    graph = model.graph
    nodes = [*before.nodes, *graph.node, *after.nodes]
    frames = batch_of("streamer/frames", 3, size[1], size[0], kind=onnx.TensorProto.UINT8)
    lengths = {"kspd": d * (d + 1) // 2, "mean": channels}
    outputs = [batch_of(f"streamer/{output}", length) for output, length in lengths.items()]
    constants = [*graph.initializer, *before.constants, *after.constants]
    graph.CopyFrom(onnx.helper.make_graph(nodes, "DeepKSPD", [frames], outputs, constants))
    file = Blob(model.SerializeToString(), ".onnx")
    return SceneNetwork(msgspec.structs.replace(spec, size=size), file, lengths)


def _words_network(spec: NetworkSpec) -> SceneNetwork:
    checkpoint = Checkpoint(spec.backbone)
    with checkpoint.checked():
        model = siglip.picture_tower(checkpoint, in_bytes=spec.precision == "int8")
    size = (checkpoint.pictures.image_size,) * 2
    spec = msgspec.structs.replace(spec, backbone=checkpoint.name, size=size)
    lengths = {"mean": model.graph.output[0].type.tensor_type.shape.dim[1].dim_value}
    return SceneNetwork(spec, Blob(model.SerializeToString(), ".onnx"), lengths, checkpoint.digest)


def _free_input(model: onnx.ModelProto, spec: NetworkSpec) -> tuple[str, tuple[int, int]]:
    """The backbone's one input, opened to any batch, and the width and height to give it."""
    constants = {each.name for each in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in constants]
    if len(inputs) != 1 or len(dims := inputs[0].type.tensor_type.shape.dim) != 4:
        raise StreamerError(
            f"{spec.backbone}: must have one input, of shape (batch, 3, height, width)"
        )
    if any(
        each.domain in {"", "ai.onnx"} and each.version < _LEAST_OPSET
        for each in model.opset_import
    ):
        raise StreamerError(f"{spec.backbone}: export it again with opset {_LEAST_OPSET} or later")
    dims[0].dim_param = "batch"
    return inputs[0].name, (dims[3].dim_value or spec.size[0], dims[2].dim_value or spec.size[1])


def _feature_map(
    model: onnx.ModelProto, input_name: str, size: tuple[int, int], title: str
) -> tuple[str, tuple[int, ...]]:
    """The first output or, in a whole classifier, what is pooled last; and its shape on trial."""
    graph = model.graph
    name = graph.output[0].name
    pools = [
        i
        for i, node in enumerate(graph.node)
        if node.op_type in {"GlobalAveragePool", "ReduceMean"}
    ]
    if len(graph.output[0].type.tensor_type.shape.dim) == 2 and pools:
        name = graph.node[pools[-1]].input[0]
        del graph.node[pools[-1] :]
    del graph.output[:], graph.value_info[:]
    graph.output.add(name=name)
    try:
        session = open_session(model.SerializeToString(), "cpu", threads=1)
        (trial,) = session.run(None, {input_name: np.zeros((2, 3, size[1], size[0]), np.float32)})
    except StreamerError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common base
        cause = str(error).splitlines()[0][:200]
        raise StreamerError(f"{title}: does not run on a batch of two frames: {cause}") from None
    if trial.ndim not in {3, 4} or len(trial) != 2:
        raise StreamerError(
            f"{title}: its first output must be a feature map, not of shape {trial.shape}"
        )
    return name, trial.shape
