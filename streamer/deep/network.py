"""A network that a model carries, and running it on frames."""

import threading
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.deep.devices import choose_device, open_session
from streamer.deep.spec import InputSpec, NetworkSpec
from streamer.userfiles import Blob

LARGEST_BATCH = {"cpu": 4, "cuda": 64}
"""On a CPU, larger batches only fall out of the cache."""

_opening = threading.Lock()


class Network(msgspec.Struct, frozen=True, dict=True):
    """Any ONNX graph that turns RGB frames of shape (n, 3, height, width) into rows of numbers."""

    spec: InputSpec
    graph: Blob
    lengths: dict[str, int]
    """The name and the length of each output, in the graph's order."""

    def runner(self, device: str = "cpu") -> "Runner":
        """The one session that all threads of this process share. It is opened on first use."""
        with _opening:
            if device not in self._runners:
                self._runners[device] = Runner(self, device, threads=1)
        return self._runners[device]

    @cached_property
    def _runners(self) -> dict[str, "Runner"]:
        return {}


class SceneNetwork(Network, frozen=True, dict=True):
    """What a recipe's `[network]` table builds. Its outputs are `mean` and, by its kind, `kspd`."""

    spec: NetworkSpec
    origin: str = ""
    """For the kind `words`, a digest of the checkpoint, whose other half must read the texts."""


class Runner:
    def __init__(self, network: Network, device: str, threads: int) -> None:
        self.device = choose_device(device)
        in_bytes = isinstance(network.spec, NetworkSpec) and network.spec.precision == "int8"
        self._session: Any = open_session(network.graph.content, self.device, threads, in_bytes)
        self._input, self._outputs = self._session.get_inputs()[0].name, network.lengths

    def __call__(self, frames: Pixels) -> dict[str, Floats]:
        """Give each of the network's outputs, with a row for each frame."""
        step = LARGEST_BATCH[self.device]
        batches = (np.ascontiguousarray(frames[i : i + step]) for i in range(0, len(frames), step))
        results = [self._session.run(None, {self._input: batch}) for batch in batches]
        nothing = [np.zeros((0, length), np.float32) for length in self._outputs.values()]
        outputs = map(np.concatenate, zip(nothing, *results, strict=True))
        return dict(zip(self._outputs, outputs, strict=True))
