"""The capture process: one source in, hops out. It imports neither numba nor any model."""

import os
import signal
import threading
from collections.abc import Iterator
from typing import NamedTuple

import zmq

from streamer.live.previews import PreviewServer
from streamer.live.wire import PATIENCE, Captured, Sender
from streamer.processes import Vitals
from streamer.video.addresses import Address
from streamer.video.cameras import live_frames
from streamer.video.frames import Frame
from streamer.video.hops import Break, Crop, Needs, Notice
from streamer.video.recent import Recent
from streamer.video.sampling import cut_into_hops

_BACKLOG = 8


class CaptureSettings(NamedTuple):
    name: str
    address: Address
    crop: Crop | None
    needs: Needs
    stagger: float
    keeps_recent: bool
    destination: str
    previews: str


def capture(vitals: Vitals, orders: CaptureSettings) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    os.nice(5)  # under overload, finishing what was decoded comes before decoding more
    outbox = Sender(orders.destination, _BACKLOG)
    recent = Recent(orders.crop) if orders.keeps_recent else None
    previews = PreviewServer(orders.previews, orders.address, orders.crop, recent)
    vitals.started = True

    def frames() -> Iterator[Frame | Break | Notice]:
        for item in live_frames(orders.address, vitals, orders.crop, orders.stagger, recent):
            if stopping.is_set():
                return
            if isinstance(item, Frame):
                previews.latest, vitals.frames = item, vitals.frames + 1
            yield item

    for footage in cut_into_hops(frames(), orders.needs):
        outbox.forward(Captured(orders.name, footage, not orders.address.path), vitals)
    vitals.allow(PATIENCE)
    outbox.close()
    zmq.Context.instance().term()
