"""A built network, and running it on frames."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.deep.devices import choose_device, open_session
from streamer.deep.spec import NetworkSpec
from streamer.userfiles import Blob

OUTPUTS = "kspd", "mean"
LARGEST_BATCH = {"cpu": 4, "cuda": 64}
"""On a CPU, larger batches only fall out of the cache."""


class Network(msgspec.Struct, frozen=True, dict=True):
    spec: NetworkSpec
    graph: Blob
    lengths: dict[str, int]
    """Of each of the OUTPUTS."""

    @cached_property
    def runner(self) -> "Runner":
        """On one thread: cores are filled with files and cameras. Opened on first use."""
        return Runner(self, threads=1)


class Runner:
    def __init__(self, network: Network, threads: int) -> None:
        self.device = choose_device()
        self._session: Any = open_session(network.graph.content, self.device, threads)

    def __call__(self, frames: Pixels) -> dict[str, Floats]:
        """Each of the OUTPUTS for RGB frames (n, 3, height, width), a row for each frame."""
        step = LARGEST_BATCH[self.device]
        batches = (np.ascontiguousarray(frames[i : i + step]) for i in range(0, len(frames), step))
        results = [self._session.run(None, {"streamer/frames": batch}) for batch in batches]
        return dict(zip(OUTPUTS, map(np.concatenate, zip(*results, strict=True)), strict=True))
