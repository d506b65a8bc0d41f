"""Turning held-out classifier outputs into probabilities that mean what they say."""

from typing import NamedTuple

import numpy as np
import scipy

from streamer.arrays import Floats, Integers


class Calibration(NamedTuple):
    """Logits are `sharpness` · outputs − `rebalance` · log(the class's share of the examples)."""

    sharpness: float = 6.0
    rebalance: float = 0.5

    def logits(self, outputs: Floats, log_shares: Floats) -> Floats:
        return self.sharpness * outputs - self.rebalance * log_shares


def calibrate(
    outputs: Floats, labels: Integers, weights: Floats, log_shares: Floats
) -> tuple[Calibration, Floats]:
    """Return the likeliest calibration, and each example's weighted loss under it.

    The weights should add up to the number of independent examples. Targets are softened by that
    number, as Platt's are, so that a handful of right answers does not buy certainty.
    """

    n_classes, default = outputs.shape[1], Calibration()
    doubt = 1 / (weights.sum() + 2)
    targets = np.full(outputs.shape, doubt / (n_classes - 1))
    targets[np.arange(len(labels)), labels] = 1 - doubt
    targets *= weights[:, None]

    def log_probabilities(parameters: Floats) -> Floats:
        return scipy.special.log_softmax(  # type: ignore[no-any-return]
            Calibration(*parameters).logits(outputs, log_shares), axis=1
        )

    def objective(parameters: Floats) -> tuple[float, Floats]:
        logs = log_probabilities(parameters)
        stray = parameters[1] - default.rebalance
        excess = np.exp(logs) * weights[:, None] - targets
        gradient = np.vdot(excess, outputs), stray - excess.sum(axis=0) @ log_shares
        return stray**2 / 2 - np.vdot(targets, logs), np.array(gradient)

    best = scipy.optimize.minimize(
        objective, default, jac=True, method="L-BFGS-B", bounds=[(1, 100), (0, 4)]
    ).x
    return Calibration(*best.tolist()), -np.vecdot(targets, log_probabilities(best))
