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

    @property
    def is_heavy(self) -> bool:
        """Whether a frame costs so much that other work must not wait for it."""
        return False


class NetworkSpec(InputSpec, frozen=True, kw_only=True):
    """How to build a DeepKSPD network, or the half of an image-text network that sees pictures."""

    backbone: str
    """A Hugging Face name, a local folder with its weights, or an ONNX file."""
    kind: Literal["kspd", "words"] = "kspd"
    precision: Literal["int8", "float32"] = "float32"
    """This is for the kind `words`, and the keys below it are for `kspd`."""
    features: Annotated[int, msgspec.Meta(ge=2, le=1024)] = 64
    """The backbone's channels are mixed down to this many, so that the matrix is small."""
    matrix: Literal["kernel", "covariance"] = "kernel"
    function: Literal["root", "log"] = "root"
    theta: Annotated[float, msgspec.Meta(gt=0, le=100)] = 0.63
    alpha: Annotated[float, msgspec.Meta(ge=0.05, le=1)] = 0.5

    def __post_init__(self) -> None:
        other_keys = self.features, self.matrix, self.function, self.theta, self.alpha
        if self.kind == "words" and other_keys != self.__struct_defaults__[-len(other_keys) :]:
            raise ValueError("a network of the kind words has no DeepKSPD head to set")
        if self.kind == "kspd" and self.precision != "float32":
            raise ValueError("only a network of the kind words can be int8")

    @property
    def is_heavy(self) -> bool:
        return self.kind == "words"
