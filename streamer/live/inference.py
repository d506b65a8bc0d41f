"""The inference process: it runs the networks on batches of frames from all cameras.

It stands between capture and the encoders, and passes everything on in the order received.
"""

import time

import msgspec

from streamer.analysis.points import run_network
from streamer.analysis.recipe import network_view
from streamer.deep.network import LARGEST_BATCH, Network, Runner
from streamer.live.stage import Stage, read_model
from streamer.live.wire import Captured, Plan, Sender
from streamer.processes import usable_cores
from streamer.video.hops import Hop, Slab

_GATHERING = 0.02
"""The longest that a frame waits for others to fill a GPU's batch, in seconds."""


class Inference(Stage):
    def begin(self) -> None:
        self._plan = Plan({}, {}, {})
        self._networks: dict[str, Network] = {}
        self._runners: dict[str, Runner] = {}
        self._outboxes: dict[str, Sender] = {}

    def follow(self, plan: Plan) -> None:
        networks = {
            key: read_model(key, file).labeller.network for key, file in plan.models.items()
        }
        self._plan = plan
        self._networks = {key: each for key, each in networks.items() if each}
        self._runners = {
            digest: self._runners.get(digest) or _warm_runner(network)
            for digest, network in {
                each.graph.digest: each for each in self._networks.values()
            }.items()
        }
        for endpoint in set(plan.encoders.values()) - self._outboxes.keys():
            self._outboxes[endpoint] = Sender(endpoint, backlog=256)

    def handle(self, message: Captured) -> None:
        messages = [each for each in self._gathered(message) if each.camera in self._plan.cameras]
        batches: dict[str, tuple[Network, dict[int, Slab]]] = {}
        for each in messages:
            for network, slab in self._work(each):
                batches.setdefault(network.graph.digest, (network, {}))[1][id(slab)] = slab
        for digest, (network, slabs) in batches.items():
            run_network(network, self._runners[digest], list(slabs.values()))
        for each in messages:
            self.pass_on(
                self._outboxes[self._plan.encoders[each.camera]], _without_used_frames(each)
            )

    def _gathered(self, first: Captured) -> list[Captured]:
        device = next((runner.device for runner in self._runners.values()), "cpu")
        deadline = time.monotonic() + (_GATHERING if device == "cuda" else 0)
        messages, frames, message = [], 0, first or None
        while message:
            if not message.is_stale:
                messages.append(message)
                frames += sum(len(slab.frames) for _, slab in self._work(message))
            is_full = frames >= LARGEST_BATCH[device]
            message = None if is_full else self.inbox.receive(max(deadline - time.monotonic(), 0))
        return messages

    def _work(self, message: Captured) -> list[tuple[Network, Slab]]:
        slabs = message.footage.slabs if isinstance(message.footage, Hop) else []
        keys = self._plan.cameras.get(message.camera, [])
        networks = [self._networks[key] for key in keys if key in self._networks]
        return [
            (each, slab)
            for each in networks
            for slab in slabs
            if slab.view == network_view(each.spec)
        ]

    def finish(self) -> None:
        for outbox in self._outboxes.values():
            outbox.close()


def _warm_runner(network: Network) -> Runner:
    runner = Runner(network, usable_cores())
    view = network_view(network.spec)
    runner(Hop.blank(1, {view}).slab(view).frames)
    return runner


def _without_used_frames(message: Captured) -> Captured:
    if isinstance(hop := message.footage, Hop):
        hop.slabs[:] = [
            msgspec.structs.replace(slab, frames=slab.frames[:0]) if slab.features else slab
            for slab in hop.slabs
        ]
    return message
