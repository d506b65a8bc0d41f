"""A fitted linear classifier."""

import msgspec
import numpy as np

from streamer.arrays import Floats


class LinearClassifier(msgspec.Struct, frozen=True, tag="linear"):
    weights: Floats
    """The weights have shape (classes, code length)."""
    bias: Floats
    settings: dict[str, float]
    """The settings that cross-validation chose, which are kept only for the record."""

    @property
    def n_outputs(self) -> int:
        return len(self.weights)

    def scaled(self, factor: float) -> "LinearClassifier":
        return LinearClassifier(
            self.weights * np.float32(factor), self.bias * factor, self.settings
        )

    def followed_by(self, other: "LinearClassifier") -> "LinearClassifier":
        """Join two classifiers: `other` reads the rest of a longer code, and their logits are added."""
        weights = np.hstack([self.weights, other.weights])
        return LinearClassifier(weights, self.bias + other.bias, self.settings | other.settings)

    def logits(self, codes: Floats) -> Floats:
        return codes @ self.weights.T + self.bias  # type: ignore[no-any-return]

    def probabilities(self, codes: Floats) -> Floats:
        """Return the probability of each class, for one code or for each row of codes."""
        logits = self.logits(codes).astype(np.float64)
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]
