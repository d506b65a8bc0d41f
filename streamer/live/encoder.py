"""The encoder process: the hops of some cameras in, their events out."""

import io
import signal
import threading
import time
from pathlib import Path

from streamer.live.wire import Analyzed, Captured, Plan, Receiver, Sender
from streamer.processes import Vitals
from streamer.tasks.analyzer import Analyzer
from streamer.tasks.model import Model
from streamer.video.hops import Hop

_MOST_WAIT = 1.4
"""A camera's hop that is older than this, in seconds, makes way for newer ones."""
_STEP_ALLOWANCE, _LOADING_ALLOWANCE = 4.0, 600.0


class _Encoder:
    def __init__(self, outbox: Sender) -> None:
        self._outbox = outbox
        self._models: dict[str, Model] = {}
        self._analyzers: dict[str, tuple[list[str], Analyzer]] = {}

    def follow(self, plan: Plan) -> None:
        """Cameras whose models stay the same carry on undisturbed."""
        self._models = {
            key: self._models.get(key) or _warm_model(key, file)
            for key, file in plan.models.items()
        }
        for camera, (keys, _) in list(self._analyzers.items()):
            if plan.cameras.get(camera) != keys:
                self._outbox.send(Analyzed(camera, self._analyzers.pop(camera)[1].flush()))
        for camera, keys in plan.cameras.items():
            if camera not in self._analyzers:
                self._analyzers[camera] = (
                    keys,
                    Analyzer([self._models[key] for key in keys], camera),
                )

    def handle(self, message: Captured) -> None:
        if message.camera not in self._analyzers:
            return
        footage, analyzer, seen = message.footage, self._analyzers[message.camera][1], None
        if isinstance(footage, Hop):
            is_stale = message.droppable and time.time() - (footage.arrived or 0) > _MOST_WAIT
            if is_stale or not analyzer.can_use(footage):
                return
            if footage.length == min(analyzer.needs) and not footage.leads_in:
                seen = footage.start, footage.end
        self._outbox.send(Analyzed(message.camera, analyzer.push(footage), seen))

    def flush(self) -> None:
        self.follow(Plan({}, {}))


def _warm_model(key: str, file: bytes) -> Model:
    model = Model.read(io.BytesIO(file), Path(key))
    model.name = key.rpartition("@")[0]
    Analyzer([model], "").warm_up()
    return model


def encode(vitals: Vitals, plans_endpoint: str, inbox_endpoint: str, supervisor: str) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    outbox = Sender(supervisor, backlog=10_000)
    plans: Receiver[Plan] = Receiver(plans_endpoint, Plan, backlog=2)
    inbox: Receiver[Captured] = Receiver(inbox_endpoint, Captured, backlog=8)
    encoder = _Encoder(outbox)
    while True:
        if plan := plans.receive(0 if vitals.started else _STEP_ALLOWANCE):
            vitals.allow(_LOADING_ALLOWANCE)
            encoder.follow(plan)
            vitals.started = True
        vitals.allow(_STEP_ALLOWANCE)
        if message := inbox.receive(0.1):  # ZeroMQ takes the cameras in turn
            encoder.handle(message)
        elif stopping.is_set():
            break
    encoder.flush()
    plans.socket.close()
    inbox.socket.close()
    outbox.close()
