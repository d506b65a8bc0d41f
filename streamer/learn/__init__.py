"""Codes in, labels out."""

from typing import TYPE_CHECKING

from streamer.lazy import lazily

if TYPE_CHECKING:
    from streamer.learn.estimators import (
        DiscriminativeSteinKernel,
        KernelSVM,
        NearestNeighbours,
        stein_kernel,
    )
    from streamer.learn.representing import SICERP, CovRP, InverseCovRP, KerRPPOL, KerRPRBF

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
__getattr__ = lazily(
    __name__, {name: "representing" if "RP" in name else "estimators" for name in __all__}
)
