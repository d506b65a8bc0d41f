"""A network's outputs travel with the frames of a hop, so that it runs once on each frame."""

import numpy as np

from streamer.arrays import Floats
from streamer.deep.network import KspdNetwork, Network, Runner
from streamer.deep.spec import InputSpec, NetworkSpec
from streamer.jobs.runtime import Runtime
from streamer.video.hops import Hop, Slab, View


def network_view(spec: InputSpec) -> View:
    return View(*spec.size, "rgb", spec.rate)


def network_of(spec: NetworkSpec | None) -> KspdNetwork | None:
    """Build the network that a recipe asks for, if it asks for one."""
    if spec is None:
        return None
    from streamer.deep.building import build_network  # needs an extra

    return build_network(spec)


def run_network(network: Network, runner: Runner, slabs: list[Slab]) -> None:
    """Run the network on all the slabs' frames as one batch, and attach its outputs to them."""
    outputs = runner(np.concatenate([slab.frames for slab in slabs]))
    end = 0
    for slab in slabs:
        start, end = end, end + len(slab.frames)
        slab.features[network.graph.digest] = {
            name: rows[start:end] for name, rows in outputs.items()
        }


def network_outputs(hop: Hop, network: Network, runtime: Runtime) -> dict[str, Floats]:
    """Give each output for a hop's frames, running the network unless that has been done."""
    slab = hop.slab(network_view(network.spec))
    if network.graph.digest not in slab.features:
        run_network(network, network.runner(runtime.device), [slab])
    return slab.features[network.graph.digest]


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
