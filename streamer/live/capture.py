"""The capture process reads one source and cuts it into hops. It imports no numba and no model."""

import math
import os
import signal
import time
from collections.abc import Iterator
from typing import NamedTuple

import zmq

from streamer.live.previews import PreviewServer
from streamer.live.wire import PATIENCE, Captured, Sender
from streamer.processes import Vitals, keep_freed_memory
from streamer.video.addresses import Address
from streamer.video.bursts import Demand
from streamer.video.cameras import live_frames
from streamer.video.frames import Frame
from streamer.video.hops import Break, Needs, Notice
from streamer.video.recent import Recent
from streamer.video.sampling import cut_into_hops

_BACKLOG = 8


class CaptureSettings(NamedTuple):
    name: str
    address: Address
    needs: Needs
    stagger: float
    keeps_recent: bool
    destination: str
    previews: str


def capture(vitals: Vitals, settings: CaptureSettings) -> None:
    demand, last_moment = Demand(settings.needs), math.inf

    def stop(*_: object) -> None:
        nonlocal last_moment
        last_moment = min(time.time(), last_moment)  # what has come by now is still read
        demand.stopping.set()

    signal.signal(signal.SIGTERM, stop)
    os.nice(5)  # under overload, finishing what was decoded comes before decoding more
    keep_freed_memory()
    outbox = Sender(settings.destination, _BACKLOG)
    recent = Recent() if settings.keeps_recent else None
    previews = PreviewServer(settings.previews, recent)
    vitals.started = True

    def frames() -> Iterator[Frame | Break | Notice]:
        for item in live_frames(settings.address, vitals, settings.stagger, recent, demand):
            if (getattr(item, "arrived", None) or time.time()) > last_moment:
                return
            if isinstance(item, Frame):
                previews.see(item)
                vitals.frames += 1
            yield item

    for footage in cut_into_hops(frames(), settings.needs):
        demand.follow(footage)
        outbox.forward(Captured(settings.name, footage, not settings.address.path), vitals)
    if not settings.address.path:
        vitals.stopped = True
        time.sleep(PATIENCE)  # clips may be asked for until the supervisor ends this process
    vitals.allow(PATIENCE)
    outbox.close()
    zmq.Context.instance().term()
