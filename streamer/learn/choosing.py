"""Choosing among versions of a representation by cross-validation."""

import numpy as np

from streamer.arrays import Floats, Integers
from streamer.geometry.flat import squared_from_products
from streamer.learn.calibration import calibrate
from streamer.learn.duals import Inverse
from streamer.learn.folds import fitting_fold_count, grouped_folds


def rbf_loss(vectors: Floats, labels: Integers, groups: Integers) -> float:
    """Return the held-out log loss of kernel ridge regression with the kernel exp(−δ²/mean δ²)."""
    centred = vectors - vectors.mean(axis=0)
    lengths = np.vecdot(centred, centred)
    squared = squared_from_products(centred @ centred.T, lengths, lengths)
    system = np.exp(-squared / (squared.mean() or 1), dtype=np.float64) + 0.01 * np.eye(len(labels))
    targets = np.eye(labels.max() + 1)[labels] - 1 / (labels.max() + 1)
    folds = grouped_folds(labels, groups, fitting_fold_count(labels, groups, 5))
    outputs = targets - Inverse.of(system).held_out_errors(targets, folds)
    return float(
        calibrate(outputs, labels, np.ones(len(labels)), np.zeros(targets.shape[1]))[1].mean()
    )
