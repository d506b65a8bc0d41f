"""The capture process: one source in, hops out. It imports neither numba nor any model."""

import os
import signal
import threading
from itertools import takewhile

import zmq

from streamer.live.wire import Captured, Sender
from streamer.processes import Vitals
from streamer.video.addresses import Address
from streamer.video.cameras import live_frames
from streamer.video.hops import Crop, Hop, Needs
from streamer.video.sampling import cut_into_hops

_BACKLOG = 8
_PATIENCE = 3600.0


def capture(
    vitals: Vitals,
    name: str,
    address: Address,
    crop: Crop | None,
    stagger: float,
    needs: Needs,
    destination: str,
) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    os.nice(5)  # under overload, finishing what was decoded comes before decoding more
    outbox = Sender(destination, _BACKLOG)
    vitals.started = True
    frames = takewhile(lambda _: not stopping.is_set(), live_frames(address, vitals, crop, stagger))
    for footage in cut_into_hops(frames, needs):
        droppable = isinstance(footage, Hop) and not address.path
        outbox.forward(Captured(name, footage, droppable), vitals)
    vitals.allow(_PATIENCE)
    outbox.close()
    zmq.Context.instance().term()
