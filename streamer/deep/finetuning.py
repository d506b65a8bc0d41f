"""Learning backbone, θ, α and classifier end to end. Needs the `train` extra."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

from streamer.deep.pretrained import exported, timm_backbone  # first: it explains a missing extra

# isort: split

import msgspec
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from streamer.arrays import Floats, Integers, Pixels
from streamer.deep import layers
from streamer.deep.building import build_network
from streamer.deep.head import fixed_reduction
from streamer.deep.network import SceneNetwork
from streamer.deep.spec import PIXEL_MEAN, PIXEL_SPREAD, NetworkSpec
from streamer.learn.linear import LinearClassifier
from streamer.processes import usable_cores
from streamer.userfiles import replacing

log = logging.getLogger(__name__)

BATCH = 16
_STEPS_PER_CHECKPOINT = 10
_CLASSIFIER_STEPS = 100
_MOST_FROZEN_FRAMES = 4096
_BACKBONE_RATE, _SHAPE_RATE, _CLASSIFIER_RATE = 3e-5, 2e-3, 1e-4


class FineTuner:
    """First fits the classifier on the frozen network, then moves everything with Adam.

    `frames` gives the RGB frames at some indices. Every step is a function of its number, so a
    run that resumes from its `checkpoint` ends where an unbroken one would.
    """

    def __init__(
        self, spec: NetworkSpec, frames: Callable[[Integers], Pixels], labels: Integers, device: str
    ) -> None:
        device = device if torch.cuda.is_available() else "cpu"
        torch.set_num_threads(usable_cores())
        self._spec, self._frames, self._labels, self._device = spec, frames, labels, device
        torch.manual_seed(0)
        backbone = timm_backbone(spec)
        with torch.no_grad():
            channels = backbone(torch.zeros(1, 3, *spec.size[::-1])).shape[1]
        reduction = torch.from_numpy(fixed_reduction(channels, spec.features))
        matrix = (
            layers.KernelMatrix(spec.theta)
            if spec.matrix == "kernel"
            else layers.CovarianceMatrix()
        )
        function = layers.MatrixRoot(spec.alpha) if spec.function == "root" else layers.MatrixLog()
        self.model = layers.DeepKSPD(
            backbone, channels, labels.max() + 1, len(reduction), matrix, function
        )
        self.model.reduction.weight.data = reduction[..., None].contiguous()
        # Batches this small would spoil the normalisation statistics, so those stay fixed.
        self.model.to(device).eval()
        shares = torch.from_numpy(np.bincount(labels) / len(labels)).float()
        self._loss = nn.CrossEntropyLoss((1 / shares).to(device), label_smoothing=0.1)
        groups = {
            _BACKBONE_RATE: (backbone, self.model.reduction),
            _SHAPE_RATE: (matrix, function),
            _CLASSIFIER_RATE: (self.model.classifier,),
        }
        self._rates = list(groups)
        self._optimiser = torch.optim.Adam(
            [{"params": list(nn.ModuleList(modules).parameters())} for modules in groups.values()]
        )

    def steps(self, epochs: int) -> int:
        return epochs * math.ceil(len(self._labels) / BATCH)

    def run(
        self, epochs: int, checkpoint: Path, identity: str, advance: Callable[[float], None]
    ) -> None:
        """`identity` names the data and settings; a checkpoint of any other is started over."""
        if (done := self._resume(checkpoint, identity)) is None:
            self._fit_classifier()
            self._save(checkpoint, identity, done := 0)
        advance(done)
        for step in range(done, total := self.steps(epochs)):
            for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
                group["lr"] = rate * min((step + 1) / 10, 1 - step / total)
            epoch, place = divmod(step, self.steps(1))
            batch = np.random.default_rng(epoch).permutation(len(self._labels))[place * BATCH :][
                :BATCH
            ]
            frames = _jittered(
                self.normalised(self._frames(batch)), np.random.default_rng([epoch, place])
            )
            self._descend(self._optimiser, self.model(frames), batch)
            if (step + 1) % _STEPS_PER_CHECKPOINT == 0:
                self._save(checkpoint, identity, step + 1)
            advance(1)

    def normalised(self, frames: Pixels) -> Tensor:
        mean, spread = (
            torch.tensor(each, device=self._device)[:, None, None]
            for each in (PIXEL_MEAN, PIXEL_SPREAD)
        )
        return (torch.from_numpy(frames).to(self._device) / 255 - mean) / spread

    def _descend(self, optimiser: torch.optim.Optimizer, logits: Tensor, indices: Integers) -> None:
        optimiser.zero_grad()
        self._loss(logits, torch.from_numpy(self._labels[indices]).to(self._device)).backward()
        optimiser.step()

    def _fit_classifier(self) -> None:
        chosen = np.sort(
            np.random.default_rng(0).permutation(len(self._labels))[:_MOST_FROZEN_FRAMES]
        )
        batches = np.array_split(chosen, math.ceil(len(chosen) / BATCH))
        norm, classifier = self.model.norm, self.model.classifier
        with torch.no_grad():
            features = torch.cat(
                [self.model.features(self.normalised(self._frames(each))) for each in batches]
            )
            variances = features.var(dim=0)
            norm.running_mean = features.mean(dim=0)
            norm.running_var = variances + 0.1 * variances.mean()
            features = norm(features)
            classifier.weight.zero_()
        optimiser = torch.optim.Adam(classifier.parameters(), 2 / features.shape[1])
        for _ in range(_CLASSIFIER_STEPS):
            self._descend(optimiser, classifier(features), chosen)

    def _save(self, path: Path, identity: str, step: int) -> None:
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for number, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"adam/{number}/{name}": value for name, value in state.items()}
        tensors = {name: value.contiguous().cpu() for name, value in tensors.items()}
        with replacing(path) as file:
            file.write(safetensors.torch.save(tensors, {"identity": identity, "step": str(step)}))

    def _resume(self, path: Path, identity: str) -> int | None:
        try:
            with safetensors.safe_open(path, "pt") as file:
                notes, keys = file.metadata() or {}, file.keys()
                tensors = {key: file.get_tensor(key) for key in keys}
        except (OSError, safetensors.SafetensorError):
            return None
        if notes.get("identity") != identity:
            log.info("%s is from other data or settings, so fine-tuning starts over", path)
            return None
        weights, adam = {}, self._optimiser.state_dict()
        for key, value in tensors.items():
            if key.startswith("model/"):
                weights[key.removeprefix("model/")] = value
            else:
                _, number, name = key.split("/")
                adam["state"].setdefault(int(number), {})[name] = value
        self.model.load_state_dict(weights)
        self._optimiser.load_state_dict(adam)
        log.info("Resuming from step %s", notes["step"])
        return int(notes["step"])

    def export(self) -> tuple[SceneNetwork, LinearClassifier]:
        """The ONNX network, and the classifier of its `kspd` output."""
        model, spec = self.model, self._spec
        if isinstance(model.matrix, layers.KernelMatrix):
            spec = msgspec.structs.replace(spec, theta=model.matrix.log_theta.exp().item())
        if isinstance(model.function, layers.MatrixRoot):
            spec = msgspec.structs.replace(spec, alpha=model.function.alpha.item())
        weights = _array(model.classifier.weight) / np.sqrt(
            _array(model.norm.running_var) + model.norm.eps
        )
        bias = _array(model.classifier.bias) - weights @ _array(model.norm.running_mean)
        network = build_network(
            spec, exported(model.backbone, spec), _array(model.reduction.weight)[..., 0]
        )
        model.to(self._device)
        return network, LinearClassifier(weights, bias, {"theta": spec.theta, "alpha": spec.alpha})


def _array(tensor: Tensor | None) -> Floats:
    assert tensor is not None
    return tensor.detach().cpu().numpy().copy()


def _jittered(frames: Tensor, rng: np.random.Generator) -> Tensor:
    """Shifted, zoomed and relit a little. Never mirrored: left and right may be the classes."""
    count = len(frames)
    zooms = rng.uniform(0.8, 1, count)
    warps = np.zeros((count, 2, 3))
    warps[:, 0, 0] = warps[:, 1, 1] = zooms
    warps[:, :, 2] = rng.uniform(-1, 1, (count, 2)) * (1 - zooms[:, None])
    gains, offsets = frames.new_tensor(rng.uniform(-0.2, 0.2, (2, count, 1, 1, 1)))
    grid = nn.functional.affine_grid(
        frames.new_tensor(warps), list(frames.shape), align_corners=False
    )
    return nn.functional.grid_sample(frames, grid, align_corners=False) * (1 + gains) + offsets  # type: ignore[no-any-return]
