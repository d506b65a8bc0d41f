"""A recipe's `[network]` table."""

from typing import Annotated, Literal

import msgspec

RIDGE = 1e-3
"""ε: added to the diagonal before the root or logarithm, in training as in the exported graph."""

PIXEL_MEAN, PIXEL_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""ImageNet's, which backbones expect of RGB in the range 0 to 1."""


_Side = Annotated[int, msgspec.Meta(ge=28, le=2048)]


class InputSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The frames that any network is given: their width and height, and how many a second."""

    size: tuple[_Side, _Side]
    rate: Annotated[float, msgspec.Meta(gt=0, le=120)]


class NetworkSpec(InputSpec, frozen=True, kw_only=True):
    """How to build a DeepKSPD network."""

    backbone: str
    """A Hugging Face name, a local folder with its weights, or an ONNX file."""
    features: Annotated[int, msgspec.Meta(ge=2, le=1024)] = 64
    """The backbone's channels are mixed down to this many, so that the matrix is small."""
    matrix: Literal["kernel", "covariance"] = "kernel"
    function: Literal["root", "log"] = "root"
    theta: Annotated[float, msgspec.Meta(gt=0, le=100)] = 0.63
    alpha: Annotated[float, msgspec.Meta(ge=0.05, le=1)] = 0.5
