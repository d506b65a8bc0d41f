"""Running a labeller over unbroken footage, as `score` would, for training's own purposes."""

import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

from streamer.analysis.analyzer import analyze_file
from streamer.analysis.assignments import Assignment
from streamer.analysis.labeller import Labeller
from streamer.errors import InputError
from streamer.events.types import Window
from streamer.jobs.job import Job
from streamer.jobs.runtime import Runtime
from streamer.video.hops import Crop


class Footage(NamedTuple):
    path: Path
    crop: Crop | None
    start: float = 0
    end: float = math.inf


def scored_footage(
    title: str, labeller: Labeller, footage: list[Footage], job: Job
) -> dict[Footage, list[Window]]:
    """Give the windows of each piece that can be read. Reading the items has reported the others."""
    found = job.each(title, partial(_windows, labeller, job.runtime), footage)
    return {piece: windows for piece, windows in found if windows is not None}


def _windows(labeller: Labeller, runtime: Runtime, piece: Footage) -> list[Window] | None:
    assignment, span = Assignment("", "", labeller, crop=piece.crop), (piece.start, piece.end)
    try:
        events = analyze_file([assignment], piece.path, "", runtime, span=span)
        return [event for event in events if isinstance(event, Window)]
    except InputError:
        return None
