"""Features of a skeleton's joints, as the rows of a sample."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy

from streamer.arrays import Floats

JointFeature: TypeAlias = Literal["position", "velocity", "acceleration", "time", "raw", "steps"]

_TIME_WEIGHT = 3.0


def _balanced(block: Floats) -> Floats:
    """Scale features to a mean variance of 1, so that neither units nor body size matter."""
    return block / (np.sqrt(block.var(axis=0).mean()) + 1e-9 * np.abs(block).max() or 1)


def joint_sample(joints: Floats, features: tuple[JointFeature, ...], smoothing: float) -> Floats:
    """Turn joints of shape (frames, joints, 3) into a sample of shape (features, frames).

    The joints are first smoothed by a Gaussian whose σ is `smoothing` frames.
    """

    if len(joints) < 3:
        joints = joints[np.minimum(np.arange(3), len(joints) - 1)]
    joints = (
        scipy.ndimage.gaussian_filter1d(joints, smoothing, axis=0, mode="nearest")
        if smoothing
        else joints
    )
    raw = joints.reshape(len(joints), -1)
    time = np.linspace(-1, 1, len(joints))
    velocity: Any = np.gradient(raw, axis=0)
    blocks: dict[JointFeature, Callable[[], Floats]] = {
        "position": lambda: _balanced(
            (joints - joints.mean(axis=1, keepdims=True)).reshape(raw.shape)
        ),
        "velocity": lambda: _balanced(velocity),
        "acceleration": lambda: _balanced(np.gradient(velocity, axis=0)),
        # A covariance forgets the order of frames, unless time is among the features.
        "time": lambda: _TIME_WEIGHT * np.column_stack([1.7 * time, 1.4 * np.cos(np.pi * time)]),
        "raw": lambda: raw,
        "steps": lambda: np.hstack(
            [np.diff(raw, axis=0, prepend=raw[:1]), np.diff(raw, axis=0, append=raw[-1:])]
        ),
    }
    return np.hstack([blocks[feature]() for feature in features]).T
