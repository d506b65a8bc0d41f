"""Sets of points in, codes of a fixed length out."""

from typing import TYPE_CHECKING

from streamer.lazy import lazily

if TYPE_CHECKING:
    from streamer.coding.estimators import RCC, RLLC, RSC, RVLAD, RBoW

__all__ = ["RCC", "RLLC", "RSC", "RVLAD", "RBoW"]

# The estimators need scikit-learn, which labelling video should not have to import.
__getattr__ = lazily(__name__, dict.fromkeys(__all__, "estimators"))
