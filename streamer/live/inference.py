"""The inference process, which runs the networks on batches of frames from all cameras.

It stands between capture and the encoders, and passes everything on in the order received. A hop
that a heavy network wants goes on twice: at once for the other models, and later for that one.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from streamer.analysis.networks import Passes, network_view, run_network
from streamer.deep.network import LARGEST_BATCH, Network, Runner
from streamer.events.types import Status
from streamer.live.coverage import OVERLOADED
from streamer.live.heavy import HeavyLane
from streamer.live.plans import Plan
from streamer.live.stage import run_stage
from streamer.live.wire import Analyzed, Captured, Sender
from streamer.processes import Vitals, usable_cores
from streamer.tasks.model import Model
from streamer.video.hops import Hop, Slab, View

_GATHERING = 0.02
"""The longest that a frame waits for others to fill a GPU's batch, in seconds."""


def run(vitals: Vitals, plans: str, inbox: str, supervisor: str) -> None:
    run_stage(Inference(vitals, Sender(supervisor, backlog=10_000)), vitals, plans, inbox)


class _Job(NamedTuple):
    """One network at work on one view of one camera."""

    network: Network
    runner: Runner
    passes: Passes


class Inference:
    def __init__(self, vitals: Vitals, supervisor: Sender) -> None:
        self._vitals, self._supervisor = vitals, supervisor
        self._models: dict[str, Model] = {}
        self._jobs: dict[str, dict[tuple[str, float, View], _Job]] = {}
        """For each camera, by the network's digest, the length of the hop and the view."""
        self._runners: dict[str, Runner] = {}
        self._outboxes: dict[str, Sender] = {}
        self._routes: dict[str, Sender] = {}
        self._lane = HeavyLane(self._forward, self._report)

    def follow(self, plan: Plan) -> None:
        self._models, self._jobs, runners = plan.models(self._models), {}, dict[str, Runner]()
        for name, camera in plan.cameras.items():
            jobs = self._jobs[name] = {}
            for each in camera.assignments(self._models):
                if network := each.labeller.network:
                    digest, view = network.graph.digest, network_view(network.spec)
                    known = runners.get(digest) or self._runners.get(digest)
                    runners[digest] = known or self._opened(network, camera.runtime.device)
                    key = digest, each.labeller.recipe.hop, view.of_part(each.crop)
                    jobs[key] = _Job(network, runners[digest], Passes())
            if camera.encoder not in self._outboxes:
                self._outboxes[camera.encoder] = Sender(camera.encoder, backlog=256)
            self._routes[name] = self._outboxes[camera.encoder]
        self._runners = runners

    def _opened(self, network: Network, device: str) -> Runner:
        if network.spec.is_heavy:
            return self._lane.prepare(partial(_warm_runner, network, device, usable_cores() // 2))
        return _warm_runner(network, device, usable_cores())

    def handle(self, message: Captured, more: Callable[[float], Captured | None]) -> None:
        messages = [each for each in self._gathered(message, more) if each.camera in self._jobs]
        _run([pair for each in messages for pair in self._work(each, heavy=False)])
        for each in messages:
            heavy = self._work(each, heavy=True)
            self._lane.pass_on(_without_frames(each, [slab for _, slab in heavy]))
            if heavy:
                self._lane.work_on(each, partial(_with_outputs, each, heavy))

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
                frames += sum(len(slab.frames) for _, slab in self._work(message, heavy=False))
            is_full = max(frames, len(messages)) >= LARGEST_BATCH[device]
            message = None if is_full else more(max(deadline - time.monotonic(), 0))
        return messages

    def _work(self, message: Captured, heavy: bool) -> list[tuple[_Job, Slab]]:
        if not isinstance(hop := message.footage, Hop):
            return []
        return [
            (job, slab)
            for (_, length, view), job in self._jobs.get(message.camera, {}).items()
            if length == hop.length and job.network.spec.is_heavy == heavy
            for slab in hop.slabs
            if slab.view == view
        ]

    def _forward(self, message: Captured) -> None:
        self._routes[message.camera].forward(message, self._vitals)

    def _report(self, camera: str) -> None:
        detail = f"its words models passed over some footage: {OVERLOADED}"
        status = Status(source=camera, state="dropped", detail=detail)
        self._supervisor.send(Analyzed(camera, [status]))

    def close(self) -> None:
        self._lane.close()
        for outbox in self._supervisor, *self._outboxes.values():
            outbox.close()


def _warm_runner(network: Network, device: str, threads: int) -> Runner:
    runner = Runner(network, device, max(threads, 1))
    view = network_view(network.spec)
    runner(Hop.blank(1, {view}).slab(view).frames)
    return runner


def _run(work: list[tuple[_Job, Slab]]) -> None:
    """Give each network all its frames as one batch."""
    batches = defaultdict(list)
    for job, slab in work:
        batches[job.runner].append((job, slab))
    for runner, batch in batches.items():
        run_network(batch[0][0].network, runner, [(job.passes, slab) for job, slab in batch])


def _with_outputs(message: Captured, work: list[tuple[_Job, Slab]]) -> Captured:
    _run(work)
    return _without_frames(message, [])


def _without_frames(message: Captured, later: list[Slab]) -> Captured:
    """Copy a message, less the frames that networks have seen, and those that they will `later`."""
    if not isinstance(hop := message.footage, Hop):
        return message
    slabs = [
        replace(slab, frames=slab.frames[:0], features=dict(slab.features))
        if slab.features or id(slab) in map(id, later)
        else slab
        for slab in hop.slabs
    ]
    return replace(message, footage=replace(hop, slabs=slabs))
