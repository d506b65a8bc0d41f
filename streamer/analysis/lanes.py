"""The models of one source that are given the same hops at the same time."""

from collections import defaultdict
from collections.abc import Sequence

from streamer.analysis.assignments import Assignment
from streamer.analysis.networks import Passes, can_describe, network_outputs
from streamer.jobs.runtime import Runtime
from streamer.video.hops import Crop, Hop


def lane_key(assignment: Assignment) -> tuple[float, bool]:
    """The length of its hops, and whether its network is heavy."""
    network = assignment.labeller.network
    return assignment.labeller.recipe.hop, bool(network and network.spec.is_heavy)


class Lane:
    def __init__(self, assignments: list[Assignment], runtime: Runtime) -> None:
        self.length, self.is_heavy = lane_key(assignments[0])
        self._needs = [(e.crop, e.video_labeller.views, e.labeller.network) for e in assignments]
        self._networks = [(e, network) for e in assignments if (network := e.labeller.network)]
        self._runtime = runtime
        self.reset()

    def reset(self) -> None:
        self._last: int | None = None
        self._passes: dict[tuple[Crop | None, str], Passes] = {}

    def can_use(self, hop: Hop) -> bool:
        return hop.length == self.length and all(
            can_describe(hop.of_part(crop), views, network) for crop, views, network in self._needs
        )

    def has_outputs(self, hop: Hop) -> bool:
        digests = (network.graph.digest for _, network in self._networks)
        return any(digest in slab.features for digest in digests for slab in hop.slabs)

    def continues_with(self, hop: Hop) -> bool:
        """No window may span a hop that was dropped."""
        return self._last in {None, hop.index - 1}

    def take(self, hop: Hop) -> None:
        """Run the networks on what has changed in the hop, unless another process has."""
        self._last = hop.index
        for each, network in self._networks:
            key = each.crop, network.graph.digest
            passes = self._passes.setdefault(key, Passes(each.is_thrifty))
            network_outputs(hop.of_part(each.crop), network, self._runtime, passes)


def lanes_of(assignments: Sequence[Assignment], runtime: Runtime) -> list[Lane]:
    grouped = defaultdict(list)
    for each in assignments:
        grouped[lane_key(each)].append(each)
    return [Lane(each, runtime) for each in grouped.values()]
