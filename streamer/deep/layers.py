"""DeepKSPD as torch modules, each usable on its own. Needs the `train` extra."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from streamer.deep.spec import RIDGE


class KernelMatrix(nn.Module):
    """(batch, d, positions) → (batch, d, d): the RBF kernel between the channels. θ is learned."""

    def __init__(self, theta: float = 0.1) -> None:
        super().__init__()
        self.log_theta = nn.Parameter(torch.tensor(math.log(theta)))

    def forward(self, features: Tensor) -> Tensor:
        rows = features / (features.square().sum(dim=2, keepdim=True) + 1e-12).sqrt()
        lengths = rows.square().sum(dim=2, keepdim=True)
        return torch.exp(-self.log_theta.exp() * (lengths + lengths.mT - 2 * rows @ rows.mT))


class CovarianceMatrix(nn.Module):
    """(batch, d, positions) → (batch, d, d): the channels' covariance, scaled to trace 1."""

    def forward(self, features: Tensor) -> Tensor:
        centred = features - features.mean(dim=2, keepdim=True)
        return centred @ centred.mT / (centred.square().sum(dim=(1, 2), keepdim=True) + 1e-12)


class _SpectralFunction(torch.autograd.Function):
    """M^α, or log M where α is None, with the Daleckii–Krein backward pass.

    Differentiating through `eigh` divides by differences of eigenvalues, which are zero as soon as
    two channels are dead. The divided differences here are finite everywhere.
    """

    @staticmethod
    def forward(context: Any, matrices: Tensor, alpha: Tensor | None, floor: float) -> Tensor:
        values, vectors = torch.linalg.eigh((matrices + matrices.mT).double() / 2)
        logs = values.clamp_min(floor).log().to(matrices.dtype)
        vectors = vectors.to(matrices.dtype)
        context.save_for_backward(logs, vectors, alpha)
        images = logs if alpha is None else torch.exp(alpha * logs)
        return (vectors * images.unsqueeze(-2)) @ vectors.mT  # type: ignore[no-any-return]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        logs, vectors, alpha = context.saved_tensors
        rotated = vectors.mT @ ((gradient + gradient.mT) / 2) @ vectors
        gaps = logs.unsqueeze(-1) - logs.unsqueeze(-2)
        tied = gaps.abs() < 1e-12
        if alpha is None:
            slopes = torch.exp(-logs).unsqueeze(-2) * torch.where(tied, 1, gaps / gaps.expm1())
            alpha_gradient = None
        else:
            ratios = torch.where(tied, alpha, (alpha * gaps).expm1() / gaps.expm1())
            slopes = torch.exp((alpha - 1) * logs).unsqueeze(-2) * ratios
            alpha_gradient = (rotated.diagonal(0, -2, -1) * torch.exp(alpha * logs) * logs).sum()
        return vectors @ (slopes * rotated) @ vectors.mT, alpha_gradient, None


def _of_ridged(matrices: Tensor, alpha: Tensor | None) -> Tensor:
    ridge = RIDGE * torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)
    return _SpectralFunction.apply(matrices + ridge, alpha, RIDGE / 2)  # type: ignore[no-any-return]


class MatrixRoot(nn.Module):
    """(M + εI)^α of positive semidefinite matrices. α is learned, within [0.05, 1]."""

    def __init__(self, alpha: float = 0.5) -> None:
        super().__init__()
        self.free_alpha = nn.Parameter(torch.tensor(alpha))

    @property
    def alpha(self) -> Tensor:
        return self.free_alpha.clamp(0.05, 1)

    def forward(self, matrices: Tensor) -> Tensor:
        return _of_ridged(matrices, self.alpha)


class MatrixLog(nn.Module):
    """log(M + εI) of positive semidefinite matrices."""

    def forward(self, matrices: Tensor) -> Tensor:
        return _of_ridged(matrices, None)


class UpperTriangle(nn.Module):
    """(batch, d, d) → (batch, d(d + 1)/2), with off-diagonal entries times √2."""

    def forward(self, matrices: Tensor) -> Tensor:
        i, j = torch.triu_indices(*matrices.shape[-2:], device=matrices.device)
        entries = matrices[..., i, j]
        return torch.where(i == j, entries, entries * math.sqrt(2))


class DeepKSPD(nn.Module):
    """Backbone → fewer channels → kernel or covariance → root or logarithm → class logits.

    `backbone` maps normalised frames to (batch, `channels`, ...). The logits are linear in the
    `features`, so those of a window are the mean of its frames'.
    """

    def __init__(
        self,
        backbone: nn.Module,
        channels: int,
        n_classes: int,
        d: int = 128,
        matrix: nn.Module | None = None,
        function: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.reduction = nn.Conv1d(channels, d, 1, bias=False)
        self.matrix, self.function = matrix or KernelMatrix(), function or MatrixRoot()
        self.triangle = UpperTriangle()
        self.norm = nn.BatchNorm1d(d * (d + 1) // 2, affine=False)
        self.classifier = nn.Linear(d * (d + 1) // 2, n_classes)

    def features(self, frames: Tensor) -> Tensor:
        rows = self.reduction(self.backbone(frames).flatten(2))
        return self.triangle(self.function(self.matrix(rows)))  # type: ignore[no-any-return]

    def forward(self, frames: Tensor) -> Tensor:
        return self.classifier(self.norm(self.features(frames)))  # type: ignore[no-any-return]
