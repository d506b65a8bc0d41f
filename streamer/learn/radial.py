"""Ridge regression on radial basis functions of a code's principal components.

For tens of thousands of examples whose classes no plane separates. Time and memory are linear in
their number, since the kernel is taken against a fixed number of landmarks (Nyström).
"""

import math
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Self

import msgspec
import numpy as np
import scipy

from streamer.arrays import Floats, Integers
from streamer.learn.calibration import Calibration, calibrate
from streamer.learn.folds import fitting_fold_count, grouped_folds
from streamer.learn.linear import LinearClassifier
from streamer.learn.ridge import Examples

_COMPONENTS, _LANDMARKS, _BATCH = 256, 2000, 1000
_RIDGE = 0.2


def _radial(points: Floats, landmarks: Floats) -> Floats:
    lengths = np.vecdot(points, points)[:, None] + np.vecdot(landmarks, landmarks)
    return np.exp(points @ landmarks.T - lengths / 2)  # type: ignore[no-any-return]


class RadialClassifier(msgspec.Struct, frozen=True, dict=True, tag="radial"):
    centre: Floats
    axes: Floats
    """The axes have shape (components, code length). They and the landmarks are in half precision."""
    landmarks: Floats
    linear: LinearClassifier
    regression: Floats | None = None
    """For each further target that it was taught, the weights of the features and then a bias."""

    @cached_property
    def _widened(self) -> tuple[Floats, Floats]:
        return self.axes.astype(np.float32), self.landmarks.astype(np.float32)

    def features(self, codes: Floats) -> Floats:
        """Return the radial functions of each code, which `linear` and `regressed` read."""
        axes, landmarks = self._widened
        return _radial((codes - self.centre) @ axes.T, landmarks)

    def regressed(self, features: Floats) -> Floats:
        assert self.regression is not None
        return features @ self.regression[:, :-1].T + self.regression[:, -1]  # type: ignore[no-any-return]

    @classmethod
    def fit(
        cls, encode: Callable[[Integers], Floats], examples: Examples, further: Floats | None = None
    ) -> Self:
        """Fit to examples whose labels run from 0. `encode` gives the codes at some indices.

        `further` has a row for each example, of numbers to be regressed on the same features.
        """
        count = len(examples.labels)
        chosen = np.sort(np.random.default_rng(0).permutation(count)[:_LANDMARKS])
        sample = encode(chosen)
        centre = sample.mean(axis=0)
        sample -= centre
        values, vectors = np.linalg.eigh(sample @ sample.T)
        most = _COMPONENTS if further is None else 2 * _COMPONENTS
        leading = np.flatnonzero(values > 1e-5 * values[-1])[-most:]
        unit_spread = math.sqrt(len(sample) / max(values[leading].sum(), 1e-12))
        axes = (vectors[:, leading] * (unit_spread / np.sqrt(values[leading]))).T @ sample
        batches = np.array_split(np.arange(count), math.ceil(count / _BATCH))
        if further is not None and len(axes):
            points = np.concatenate([(encode(b) - centre) @ axes.T for b in batches])
            classes = np.eye(examples.labels.max() + 1)[examples.labels]
            axes = _telling_axes(points, np.hstack([further, classes])) @ axes
        axes = axes.astype(np.float16)
        wide_axes = axes.astype(np.float32)
        landmarks = (sample @ wide_axes.T).astype(np.float16)
        wide_landmarks = landmarks.astype(np.float32)
        features = np.concatenate(
            [_radial((encode(b) - centre) @ wide_axes.T, wide_landmarks) for b in batches]
        )
        return cls(
            centre, axes, landmarks, *_fit_weights(features, features[chosen], examples, further)
        )


def _telling_axes(points: Floats, targets: Floats) -> Floats:
    """Return leading axes of unit total spread, after shrinking what the targets do not explain.

    Distances between heads then depend more on their poses, and less on whose heads they are.
    """
    points, targets = (each - each.mean(axis=0, dtype=np.float64) for each in (points, targets))
    gram = targets.T @ targets + 1e-2 * np.eye(targets.shape[1])
    rest = points - targets @ np.linalg.solve(gram, targets.T @ points)
    total = points.T @ points
    values, vectors = np.linalg.eigh(rest.T @ rest)
    shrinking = vectors / np.sqrt(values + values.mean() + 1e-3 * total.diagonal().mean())
    values, vectors = np.linalg.eigh(shrinking.T @ total @ shrinking)
    unit_spread = math.sqrt(len(points) / values[-_COMPONENTS:].sum())
    return unit_spread * (shrinking @ vectors[:, -_COMPONENTS:]).T  # type: ignore[no-any-return]


def _fit_weights(
    features: Floats, penalty: Floats, examples: Examples, further: Floats | None
) -> tuple[LinearClassifier, Floats | None]:
    """Fit ridge regression to the features, and calibrate the classes on folds of whole groups."""
    centre = features.mean(axis=0)
    n_classes = examples.labels.max() + 1
    features -= centre
    targets = np.eye(n_classes, dtype=np.float32)[examples.labels]
    shares = targets.mean(axis=0)
    targets -= shares
    folds = grouped_folds(
        examples.labels, examples.groups, fitting_fold_count(examples.labels, examples.groups, 4)
    )
    parts = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    grams = [(rows := features[part]).T @ rows for part in parts]
    pulls = [features[part].T @ targets[part] for part in parts]
    gram = reduce(np.add, grams).astype(np.float64)
    pull = reduce(np.add, pulls)

    def solve(gram: Floats, pull: Floats) -> Floats:
        system = gram + _RIDGE * penalty + 1e-3 * np.eye(len(gram))
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(system), pull).astype(np.float32)  # type: ignore[no-any-return]

    calibration, outputs = Calibration(), np.empty_like(targets)
    if len(parts) > 1:
        for part, own_gram, own_pull in zip(parts, grams, pulls, strict=True):
            outputs[part] = features[part] @ solve(gram - own_gram, pull - own_pull) + shares
        calibration, _ = calibrate(
            outputs, examples.labels, examples.item_weights, np.zeros(n_classes)
        )
    weights = solve(gram, pull).T
    linear = LinearClassifier(weights, shares - weights @ centre, {}).scaled(calibration.sharpness)
    if further is None:
        return linear, None
    means = further.mean(axis=0)
    weights = solve(gram, features.T @ (further - means)).T
    return linear, np.column_stack([weights, means - weights @ centre])
