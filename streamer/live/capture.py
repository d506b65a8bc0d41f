"""The capture process reads one source and cuts it into hops. It imports no numba and no model."""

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
    """The part of the picture that previews show."""
    needs: Needs
    stagger: float
    keeps_recent: bool
    destination: str
    previews: str


def capture(vitals: Vitals, settings: CaptureSettings) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    os.nice(5)  # under overload, finishing what was decoded comes before decoding more
    outbox = Sender(settings.destination, _BACKLOG)
    recent = Recent() if settings.keeps_recent else None
    previews = PreviewServer(settings.previews, settings.address, settings.crop, recent)
    vitals.started = True

    def frames() -> Iterator[Frame | Break | Notice]:
        for item in live_frames(settings.address, vitals, settings.stagger, recent):
            if stopping.is_set():
                return
            if isinstance(item, Frame):
                previews.latest, vitals.frames = item, vitals.frames + 1
            yield item

    for footage in cut_into_hops(frames(), settings.needs):
        outbox.forward(Captured(settings.name, footage, not settings.address.path), vitals)
    vitals.allow(PATIENCE)
    outbox.close()
    zmq.Context.instance().term()
