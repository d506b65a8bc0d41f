"""A network's outputs travel with the frames of a hop, so that it runs once on each frame."""

import cv2
import numpy as np

from streamer.arrays import Floats, Mask
from streamer.deep.network import Network, Runner, SceneNetwork
from streamer.deep.spec import InputSpec, NetworkSpec
from streamer.jobs.runtime import Runtime
from streamer.video.changes import ChangeDetector
from streamer.video.hops import Hop, Slab, View

_SMALL_CHANGE = 0.15
"""As a share of the picture."""


def network_view(spec: InputSpec) -> View:
    return View(*spec.size, "rgb", spec.rate)


def network_of(spec: NetworkSpec | None) -> SceneNetwork | None:
    """Build the network that a recipe asks for, if it asks for one."""
    if spec is None:
        return None
    from streamer.deep.building import build_network  # needs an extra

    return build_network(spec)


class Passes:
    """Chooses the frames of one view that a network must see. The others repeat its last outputs.

    If it is `thrifty`, a small change is seen a frame late rather than with two passes in a row.
    """

    def __init__(self, thrifty: bool = False) -> None:
        self._changes, self._thrifty, self._has_just_passed = ChangeDetector(), thrifty, False
        self._last: dict[str, Floats] = {}

    def choose(self, slab: Slab) -> Mask:
        chosen = np.zeros(len(slab.frames), bool)
        for number, frame in enumerate(slab.frames):
            least = _SMALL_CHANGE if self._thrifty and self._has_just_passed else 0
            changed = self._changes.has_changed(cv2.merge(frame), least)
            chosen[number] = self._has_just_passed = changed
        return chosen

    def spread(self, chosen: Mask, outputs: dict[str, Floats]) -> dict[str, Floats]:
        """Given rows for the chosen frames, give a row for every frame."""
        spread = {}
        for name, rows in outputs.items():
            known = np.concatenate([self._last.get(name, rows[:1]), rows])
            spread[name], self._last[name] = known[chosen.cumsum()], known[-1:]
        return spread


def run_network(network: Network, runner: Runner, work: list[tuple[Passes, Slab]]) -> None:
    """Run the network on the slabs' changed frames as one batch, and attach its outputs to them."""
    choices = [(passes, slab, passes.choose(slab)) for passes, slab in work]
    outputs = runner(np.concatenate([slab.frames[chosen] for _, slab, chosen in choices]))
    end = 0
    for passes, slab, chosen in choices:
        start, end = end, end + chosen.sum()
        own = {name: rows[start:end] for name, rows in outputs.items()}
        slab.features[network.graph.digest] = passes.spread(chosen, own)


def network_outputs(
    hop: Hop, network: Network, runtime: Runtime, passes: Passes | None = None
) -> dict[str, Floats]:
    """Give each output for a hop's frames, running the network unless that has been done.

    Without `passes`, as in training, it is run on every frame.
    """
    slab, digest = hop.slab(network_view(network.spec)), network.graph.digest
    if digest not in slab.features:
        runner = network.runner(runtime.device)
        if passes:
            run_network(network, runner, [(passes, slab)])
        else:
            slab.features[digest] = runner(slab.frames)
    return slab.features[digest]


def blank_hop(length: float, views: set[View], network: Network | None) -> Hop:
    """Make a hop of one black frame, which exercises every kernel and leaves the network idle."""
    hop = Hop.blank(length, views)
    if network:
        blanks = {name: np.zeros((1, size), np.float32) for name, size in network.lengths.items()}
        hop.slab(network_view(network.spec)).features[network.graph.digest] = blanks
    return hop


def can_describe(hop: Hop, views: set[View], network: Network | None) -> bool:
    """Whether the hop has every view, and either the network's outputs or the frames to make them."""
    if not views <= {slab.view for slab in hop.slabs}:
        return False
    if network is None:
        return True
    slab = hop.slab(network_view(network.spec))
    return len(slab.frames) > 0 or network.graph.digest in slab.features
