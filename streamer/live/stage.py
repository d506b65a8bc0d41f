"""The life of a process that follows a plan and works through an inbox of captured footage."""

import io
import signal
import threading
from abc import ABC, abstractmethod
from pathlib import Path

import zmq

from streamer.live.wire import Captured, Plan, Receiver, Sender
from streamer.processes import Vitals
from streamer.tasks.model import Model

_STEP_ALLOWANCE, _LONG_ALLOWANCE = 4.0, 600.0


class Stage(ABC):
    """Constructing one runs it, until SIGTERM has come and its inbox is empty."""

    def __init__(
        self, vitals: Vitals, plans_endpoint: str, inbox_endpoint: str, supervisor: str
    ) -> None:
        stopping = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: stopping.set())
        self._vitals, self.supervisor = vitals, supervisor
        plans: Receiver[Plan] = Receiver(plans_endpoint, Plan, backlog=2)
        self.inbox: Receiver[Captured] = Receiver(inbox_endpoint, Captured, backlog=8)
        self.begin()
        while True:
            if plan := plans.receive(0 if vitals.started else _STEP_ALLOWANCE):
                vitals.allow(_LONG_ALLOWANCE)
                self.follow(plan)
                vitals.started = True
            vitals.allow(_STEP_ALLOWANCE)
            if vitals.started and (message := self.inbox.receive(0.1)):  # the cameras take turns
                self.handle(message)
            elif stopping.is_set():
                break
        self.finish()
        plans.socket.close()
        self.inbox.socket.close()
        zmq.Context.instance().term()

    def pass_on(self, outbox: Sender, message: Captured) -> None:
        outbox.forward(message, self._vitals)

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def follow(self, plan: Plan) -> None: ...

    @abstractmethod
    def handle(self, message: Captured) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Send what is left, and close the sockets opened for it."""


def read_model(key: str, file: bytes) -> Model:
    model = Model.read(io.BytesIO(file), Path(key))
    model.name = key.rpartition("@")[0]
    return model
