"""Trying a camera for a few seconds with its models, as `doctor` does."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamer.analysis.analyzer import Analyzer
from streamer.errors import StreamerError
from streamer.events.types import Event, Window
from streamer.jobs.runtime import Runtime
from streamer.labels import UNKNOWN
from streamer.processes import Vitals
from streamer.tasks.model import Part
from streamer.video.addresses import Address
from streamer.video.cameras import live_frames
from streamer.video.frames import Frame
from streamer.video.hops import Break, Footage, Notice
from streamer.video.sampling import HopCutter
from streamer.video.timeline import frame_rate

_PATIENCE, _LONGEST_LOOK = 20.0, 6.0


class Trial(NamedTuple):
    size: tuple[int, int]
    rate: float
    warnings: list[str]
    """One for each model that did not know the picture."""


def try_camera(address: Address, parts: Sequence[Part], runtime: Runtime) -> Trial:
    """Watch until each model has had a whole window. Raises StreamerError if no frames come."""
    recipes = [part.model.labeller.recipe for part in parts]
    seconds = min(max((each.window + each.hop for each in recipes), default=1), _LONGEST_LOOK)
    analyzer = Analyzer([part.assignment for part in parts], "", runtime)
    cutter, footage, times = HopCutter(analyzer.needs), list[Footage](), list[float]()
    deadline = time.monotonic() + _PATIENCE
    for item in live_frames(address, Vitals()):
        if isinstance(item, Notice) and item.state != "online" and len(times) < 2:
            raise StreamerError(item.detail)
        footage += cutter.push(item)  # analysed afterwards, so that the reading keeps up
        if isinstance(item, Frame):
            times.append(item.time)
            size = item.size
        if times and (times[-1] >= times[0] + seconds or time.monotonic() > deadline):
            break
    events = [event for each in (*footage, *cutter.push(Break())) for event in analyzer.push(each)]
    return Trial(size, frame_rate(times), list(_warnings(parts, events)))


def _warnings(parts: Sequence[Part], events: list[Event]) -> Iterator[str]:
    """A face that is unknown says nothing about the picture, and nor does an untrained model."""
    windows = [each for each in events if isinstance(each, Window) and not each.track]
    for model, zone, _ in (part for part in parts if part.model.path):
        own = [each for each in windows if (each.model, each.zone or None) == (model.id, zone)]
        if own and all(each.label == UNKNOWN or each.reason for each in own):
            place = f"zone {zone}" if zone else "the picture"
            reason = f" ({own[-1].reason})" if own[-1].reason else ""
            advice = "check the crop, or train on clips from this camera"
            yield f"{place} is unknown to {model.id}{reason}; {advice}"
