"""Codes in, labels out."""

from typing import TYPE_CHECKING

from streamer.lazy import lazily

if TYPE_CHECKING:
    from streamer.learn.estimators import (
        SICERP,
        CovRP,
        DiscriminativeSteinKernel,
        InverseCovRP,
        KernelSVM,
        KerRPPOL,
        KerRPRBF,
        NearestNeighbours,
        stein_kernel,
    )

__all__ = [
    "SICERP",
    "CovRP",
    "DiscriminativeSteinKernel",
    "InverseCovRP",
    "KerRPPOL",
    "KerRPRBF",
    "KernelSVM",
    "NearestNeighbours",
    "stein_kernel",
]

# The estimators need scikit-learn, which labelling video should not have to import.
__getattr__ = lazily(__name__, dict.fromkeys(__all__, "estimators"))
