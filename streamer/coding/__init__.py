"""Sets of points in, codes of a fixed length out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamer.coding.estimators import RVLAD

__all__ = ["RVLAD"]


def __getattr__(name: str) -> Any:
    # The estimators need scikit-learn, which labelling video should not have to import.
    if name in __all__:
        return getattr(import_module("streamer.coding.estimators"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
