"""The loop of a process that follows a plan and works through an inbox of captured footage."""

import signal
import threading
from collections.abc import Callable
from typing import Protocol

import zmq

from streamer.live.plans import Plan
from streamer.live.wire import Captured, Receiver
from streamer.processes import Vitals

_STEP_ALLOWANCE, _LONG_ALLOWANCE = 4.0, 600.0


class Stage(Protocol):
    """One step on the way from capture to the supervisor."""

    def follow(self, plan: Plan) -> None:
        """Work to this plan from now on."""

    def handle(self, message: Captured, more: Callable[[float], Captured | None]) -> None:
        """Deal with some footage. `more` waits so many seconds for the next message."""

    def close(self) -> None:
        """Send what is left, and close the sockets that were opened for it."""


def run_stage(stage: Stage, vitals: Vitals, plans_endpoint: str, inbox_endpoint: str) -> None:
    """Feed the stage until SIGTERM has come and the inbox is empty."""
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    plans: Receiver[Plan] = Receiver(plans_endpoint, Plan, backlog=2)
    inbox: Receiver[Captured] = Receiver(inbox_endpoint, Captured, backlog=8)
    while True:
        if plan := plans.receive(0 if vitals.started else _STEP_ALLOWANCE):
            vitals.allow(_LONG_ALLOWANCE)
            stage.follow(plan)
            vitals.started = True
        vitals.allow(_STEP_ALLOWANCE)
        is_last_wait = stopping.is_set()
        if vitals.started and (message := inbox.receive(0.1)):  # the cameras take turns
            stage.handle(message, inbox.receive)
        elif is_last_wait:
            break
    stage.close()
    plans.socket.close()
    inbox.socket.close()
    zmq.Context.instance().term()
