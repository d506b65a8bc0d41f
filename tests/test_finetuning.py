import json

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import require, streamer

from streamer import Model
from streamer.deep.spec import PIXEL_MEAN, PIXEL_SPREAD, NetworkSpec

torch = require("torch")
timm = require("timm")
require("onnxruntime")

from streamer.deep import layers
from streamer.deep.building import build_network
from streamer.deep.finetuning import FineTuner
from streamer.deep.pretrained import FeatureMap, exported


@pytest.mark.parametrize(
    "function", [layers.MatrixRoot(0.4), layers.MatrixLog()], ids=["root", "log"]
)
@pytest.mark.parametrize(
    "spectrum", [[0.1, 0.5, 2, 3], [1, 1, 1, 2], [1, 1, 1, 1], [0, 0, 1, 1 + 1e-9]]
)
def test_gradients_of_matrix_functions(function, spectrum):
    torch.manual_seed(0)
    axes = torch.linalg.qr(torch.randn(4, 4, dtype=torch.double)).Q
    matrix = (axes * torch.tensor(spectrum, dtype=torch.double)) @ axes.T
    assert gradcheck(function, matrix[None], eps=1e-7)


@pytest.mark.parametrize(
    "matrix", [layers.KernelMatrix(0.7), layers.CovarianceMatrix()], ids=["kernel", "cov"]
)
def test_gradients_of_the_whole_head_with_repeated_channels(matrix):
    torch.manual_seed(0)
    features = torch.randn(2, 6, 4, dtype=torch.double)
    features[:, :3] = features[:, 3:4]
    assert gradcheck(
        torch.nn.Sequential(matrix, layers.MatrixRoot(), layers.UpperTriangle()), features
    )


def gradcheck(module, tensor, **options):
    """In the input and in every parameter."""
    parameters = dict(module.double().named_parameters())

    def call(tensor, *values):
        return torch.func.functional_call(
            module, dict(zip(parameters, values, strict=True)), tensor
        )

    return torch.autograd.gradcheck(
        call, (tensor.requires_grad_(), *parameters.values()), **options
    )


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    """A small timm model with random weights, in a local folder."""
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("backbone")
    torch.manual_seed(0)
    model = timm.create_model("test_efficientnet")
    model(torch.randn(8, 3, 64, 64))
    for _ in range(30):  # settles the normalisation statistics
        model(torch.randn(8, 3, 64, 64))
    save_file(model.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps({"architecture": "test_efficientnet", "pretrained_cfg": model.pretrained_cfg})
    )
    return str(folder)


LABELS = np.arange(48) % 2
FRAMES = np.random.default_rng(0).integers(200, size=(48, 3, 64, 64), dtype=np.uint8)
FRAMES[LABELS == 1, 0, ::4] = 255


def tuner(backbone, **variant):
    spec = NetworkSpec(backbone=backbone, size=(64, 64), rate=2, features=12)
    return FineTuner(msgspec.structs.replace(spec, **variant), FRAMES.__getitem__, LABELS, "cpu")


@pytest.mark.parametrize("variant", [{}, {"function": "log"}, {"matrix": "covariance"}], ids=str)
def test_the_export_gives_the_torch_models_scores(backbone, tmp_path, variant):
    tuned = tuner(backbone, **variant)
    tuned.run(2, tmp_path / "checkpoint", "", lambda steps: None)
    network, classifier = tuned.export()
    with torch.no_grad():
        expected = tuned.model(tuned.normalised(FRAMES)).softmax(dim=1).numpy()
    scores = classifier.probabilities(network.runner()(FRAMES)["kspd"])
    assert_allclose(scores, expected, atol=5e-3)
    assert (scores.argmax(axis=1) == LABELS).mean() > 0.9
    assert (network.spec.theta, network.spec.alpha) != pytest.approx((0.63, 0.5), abs=1e-5)


def test_an_interrupted_run_ends_where_an_unbroken_one_does(backbone, tmp_path):
    unbroken, resumed, done = tuner(backbone), tuner(backbone), []
    unbroken.run(5, tmp_path / "a", "same", lambda steps: None)

    def interrupt(steps):
        done.append(steps)
        if sum(done) == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tuner(backbone).run(5, tmp_path / "b", "same", interrupt)
    resumed.run(5, tmp_path / "b", "same", (again := []).append)
    assert again == [10, 1, 1, 1, 1, 1]
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict())


def test_train_finetune_makes_a_fused_model(backbone, clips, snow, tmp_path):
    done = streamer(
        "train",
        clips,
        "-o",
        tmp_path / "t.model",
        "--finetune",
        "--epochs",
        1,
        "--backbone",
        backbone,
        "-j",
        1,
    )
    assert "Learned θ" in done.stderr and "Held-out accuracy" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["t.model"]
    model = Model.load(tmp_path / "t.model")
    assert model.labeller.is_tuned
    assert [channel.name for channel in model.labeller.recipe.channels] == [
        "deepkspd",
        "motion",
        "texture",
    ]
    assert {max(event.scores, key=event.scores.get) for event in model.score(snow)} == {"snow"}


@pytest.mark.parametrize("name", ["test_vit", "test_resnet", "swin_tiny_patch4_window7_224"])
def test_backbones_of_every_layout_export_and_agree_with_torch(name):
    small = {"depths": (1, 1), "num_heads": (1, 1), "embed_dim": 8} if "swin" in name else {}
    backbone = FeatureMap(model := timm.create_model(name, num_classes=0, **small)).eval()
    spec = NetworkSpec(backbone=name, size=model.default_cfg["input_size"][1:], rate=1, features=4)
    frames = np.random.default_rng(0).integers(256, size=(3, *spec.size, 3), dtype=np.uint8)
    normalised = ((frames / 255 - PIXEL_MEAN) / PIXEL_SPREAD).transpose(0, 3, 1, 2)
    expected = backbone(torch.from_numpy(normalised).float()).mean(dim=(2, 3)).detach()
    runner = build_network(spec, exported(backbone, spec)).runner()
    assert_allclose(runner(frames.transpose(0, 3, 1, 2))["mean"], expected, atol=1e-3)
