"""The inference process, which runs the networks on batches of frames from all cameras.

It stands between capture and the encoders, and passes everything on in the order received.
"""

import time
from collections import defaultdict
from collections.abc import Callable

import msgspec

from streamer.analysis.networks import Passes, network_view, run_network
from streamer.deep.network import LARGEST_BATCH, Network, Runner
from streamer.live.plans import Plan
from streamer.live.stage import run_stage
from streamer.live.wire import Captured, Sender
from streamer.processes import Vitals, usable_cores
from streamer.tasks.model import Model
from streamer.video.hops import Hop, Slab, View

_GATHERING = 0.02
"""The longest that a frame waits for others to fill a GPU's batch, in seconds."""


def run(vitals: Vitals, plans: str, inbox: str, supervisor: str) -> None:
    run_stage(Inference(vitals), vitals, plans, inbox)


class Inference:
    def __init__(self, vitals: Vitals) -> None:
        self._vitals, self._plan = vitals, Plan()
        self._models: dict[str, Model] = {}
        self._wanted: dict[str, list[tuple[Network, View]]] = {}
        """For each camera, the networks to run and the view that each is run on."""
        self._passes: defaultdict[tuple[str, str, View, float], Passes] = defaultdict(Passes)
        self._runners: dict[str, Runner] = {}
        self._outboxes: dict[str, Sender] = {}

    def follow(self, plan: Plan) -> None:
        self._plan, self._models = plan, plan.models(self._models)
        self._wanted, runners = {}, dict[str, Runner]()
        for name, camera in plan.cameras.items():
            self._wanted[name] = [
                (network, network_view(network.spec).of_part(each.crop))
                for each in camera.assignments(self._models)
                if (network := each.labeller.network)
            ]
            for network, _ in self._wanted[name]:
                if (digest := network.graph.digest) not in runners:
                    device = camera.runtime.device
                    runners[digest] = self._runners.get(digest) or _warm_runner(network, device)
            if camera.encoder not in self._outboxes:
                self._outboxes[camera.encoder] = Sender(camera.encoder, backlog=256)
        self._runners = runners
        self._passes.clear()

    def handle(self, message: Captured, more: Callable[[float], Captured | None]) -> None:
        messages = [each for each in self._gathered(message, more) if each.camera in self._wanted]
        batches: dict[str, tuple[Network, dict[int, tuple[Passes, Slab]]]] = {}
        for each in messages:
            for network, slab in self._work(each):
                assert isinstance(each.footage, Hop)
                digest = network.graph.digest
                passes = self._passes[each.camera, digest, slab.view, each.footage.length]
                batches.setdefault(digest, (network, {}))[1][id(slab)] = passes, slab
        for digest, (network, slabs) in batches.items():
            run_network(network, self._runners[digest], list(slabs.values()))
        for each in messages:
            outbox = self._outboxes[self._plan.cameras[each.camera].encoder]
            outbox.forward(_without_used_frames(each), self._vitals)

    def _gathered(
        self, first: Captured, more: Callable[[float], Captured | None]
    ) -> list[Captured]:
        """Take messages until they fill a batch, or no more come in time."""
        device = next((runner.device for runner in self._runners.values()), "cpu")
        deadline = time.monotonic() + (_GATHERING if device == "cuda" else 0)
        messages, frames, message = [], 0, first or None
        while message:
            if not message.is_stale:
                messages.append(message)
                frames += sum(len(slab.frames) for _, slab in self._work(message))
            is_full = frames >= LARGEST_BATCH[device]
            message = None if is_full else more(max(deadline - time.monotonic(), 0))
        return messages

    def _work(self, message: Captured) -> list[tuple[Network, Slab]]:
        slabs = message.footage.slabs if isinstance(message.footage, Hop) else []
        wanted = self._wanted.get(message.camera, [])
        return [(network, slab) for network, view in wanted for slab in slabs if slab.view == view]

    def close(self) -> None:
        for outbox in self._outboxes.values():
            outbox.close()


def _warm_runner(network: Network, device: str) -> Runner:
    runner = Runner(network, device, usable_cores())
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
