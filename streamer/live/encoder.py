"""The encoder process, which turns the hops of some cameras into their events."""

import os
from collections.abc import Callable
from pathlib import Path

from streamer.analysis.analyzer import Analyzer
from streamer.live.plans import CameraPlan, Plan
from streamer.live.stage import run_stage
from streamer.live.wire import Analyzed, Captured, Sender
from streamer.processes import Vitals
from streamer.tasks.model import Model
from streamer.video.hops import Break, Footage, Hop


def run(vitals: Vitals, plans: str, inbox: str, supervisor: str) -> None:
    run_stage(Encoder(Sender(supervisor, backlog=10_000)), vitals, plans, inbox)


class Encoder:
    def __init__(self, outbox: Sender) -> None:
        self._outbox = outbox
        self._models: dict[str, Model] = {}
        self._analyzers: dict[str, tuple[CameraPlan, Analyzer]] = {}

    def follow(self, plan: Plan) -> None:
        """Cameras whose plans stay the same carry on undisturbed."""
        known, self._models = set(self._models), plan.models(self._models)
        runtimes = {part[0]: each.runtime for each in plan.cameras.values() for part in each.parts}
        for key in runtimes.keys() - known:
            self._models[key].assigned().video_labeller.warm_up(runtimes[key])
        for camera, (before, _) in list(self._analyzers.items()):
            if plan.cameras.get(camera) != before:
                self._push(self._analyzers.pop(camera)[1], Break(), is_live=False)
        for camera, each in plan.cameras.items():
            if camera not in self._analyzers:
                state = Path(os.fsdecode(each.state))
                analyzer = Analyzer(each.assignments(self._models), camera, each.runtime, state)
                self._analyzers[camera] = each, analyzer

    def handle(self, message: Captured, more: Callable[[float], Captured | None]) -> None:
        if message.camera not in self._analyzers or message.is_stale:
            return
        footage, analyzer = message.footage, self._analyzers[message.camera][1]
        if isinstance(footage, Hop):
            if not analyzer.can_use(footage):
                return
            if not analyzer.continues_with(footage):
                self._push(analyzer, Break(), message.is_live)
        self._push(analyzer, footage, message.is_live)

    def _push(self, analyzer: Analyzer, footage: Footage, is_live: bool) -> None:
        before = analyzer.latest
        events = analyzer.push(footage)
        window = analyzer.latest
        if window is None or window == before:
            if events:
                self._outbox.send(Analyzed(analyzer.source, events))
        else:
            arrived = window[2] if is_live else None
            self._outbox.send(Analyzed(analyzer.source, events, window[:2], arrived))

    def close(self) -> None:
        self.follow(Plan())
        self._outbox.close()
