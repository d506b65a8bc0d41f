"""DeepKSPD as torch modules, each usable on its own. Needs the `train` extra."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from streamer.deep.spec import RIDGE


class KernelMatrix(nn.Module):
    """Compute the RBF kernel between the channels of a feature map.

        Kᵢⱼ = exp(−θ‖xᵢ − xⱼ‖²),  where xᵢ is channel i, scaled to unit length

    The input has shape (batch, d, positions), and the output (batch, d, d).

    Parameters
    ----------
    theta : float
        The first value of θ, which is learned.
    """

    def __init__(self, theta: float = 0.1) -> None:
        super().__init__()
        self.log_theta = nn.Parameter(torch.tensor(math.log(theta)))

    def forward(self, features: Tensor) -> Tensor:
        rows = features / (features.square().sum(dim=2, keepdim=True) + 1e-12).sqrt()
        lengths = rows.square().sum(dim=2, keepdim=True)
        return torch.exp(-self.log_theta.exp() * (lengths + lengths.mT - 2 * rows @ rows.mT))


class CovarianceMatrix(nn.Module):
    """Compute the covariance between the channels of a feature map, scaled to a trace of 1.

        C = XXᵀ / tr XXᵀ,  where each row of X is a channel less its mean

    The input has shape (batch, d, positions), and the output (batch, d, d).
    """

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
    """Raise positive semidefinite matrices to a learned power.

        (M + εI)^α,  where ε = 0.001

    The input and the output have shape (batch, d, d).

    Parameters
    ----------
    alpha : float
        The first value of α, which is learned within [0.05, 1].
    """

    def __init__(self, alpha: float = 0.5) -> None:
        super().__init__()
        self.free_alpha = nn.Parameter(torch.tensor(alpha))

    @property
    def alpha(self) -> Tensor:
        return self.free_alpha.clamp(0.05, 1)

    def forward(self, matrices: Tensor) -> Tensor:
        return _of_ridged(matrices, self.alpha)


class MatrixLog(nn.Module):
    """Take the matrix logarithm of positive semidefinite matrices.

        log(M + εI),  where ε = 0.001

    The input and the output have shape (batch, d, d).
    """

    def forward(self, matrices: Tensor) -> Tensor:
        return _of_ridged(matrices, None)


class UpperTriangle(nn.Module):
    """Pack each symmetric matrix into a vector, in a way that keeps inner products.

        (M₁₁, √2·M₁₂, …, √2·M₁d, M₂₂, √2·M₂₃, …)

    The input has shape (batch, d, d), and the output (batch, d(d + 1)/2).
    """

    def forward(self, matrices: Tensor) -> Tensor:
        i, j = torch.triu_indices(*matrices.shape[-2:], device=matrices.device)
        entries = matrices[..., i, j]
        return torch.where(i == j, entries, entries * math.sqrt(2))


class DeepKSPD(nn.Module):
    """Classify frames by an SPD matrix that is made from a backbone's feature map.

        features = triangle(function(matrix(R · backbone(frames))))
        logits = W · norm(features) + b

    R mixes the channels down to d, and norm is batch normalisation. The input is a batch of
    normalised frames, and the output has shape (batch, n_classes). The logits are linear in the
    features, so those of a window are the mean of its frames' logits.

    Parameters
    ----------
    backbone : Module
        Maps the frames to a feature map of shape (batch, channels, ...).
    channels : int
        The number of channels that the backbone gives.
    n_classes : int
    d : int
        The side of the matrix.
    matrix : Module or None
        `KernelMatrix`, which is the default, or `CovarianceMatrix`.
    function : Module or None
        `MatrixRoot`, which is the default, or `MatrixLog`.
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
        """Return the features that the classifier reads, in shape (batch, d(d + 1)/2)."""
        rows = self.reduction(self.backbone(frames).flatten(2))
        return self.triangle(self.function(self.matrix(rows)))  # type: ignore[no-any-return]

    def forward(self, frames: Tensor) -> Tensor:
        return self.classifier(self.norm(self.features(frames)))  # type: ignore[no-any-return]
