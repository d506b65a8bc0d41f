"""What a task makes of one window, before the analyzer turns it into an event."""

from typing import NamedTuple

from streamer.arrays import Floats
from streamer.events.types import Box, Heat


class Finding(NamedTuple):
    """Boxes are fractions of the picture that the labeller was shown.

    The analyzer adds the zone, and places the boxes in the whole frame.
    """

    start: float
    end: float
    arrived: float | None
    """For a camera, the Unix time at which the window's last frame came in."""
    label: str
    """One of the labeller's classes, or `unknown`."""
    scores: Floats
    """One number for each of the labeller's classes, in their order."""
    track: int | None = None
    box: Box | None = None
    level: float | None = None
    """A measurement on the task's own scale, such as how unusual the window is."""
    reason: str | None = None
    heat: Heat | None = None
    code: Floats | None = None
    """The vector that the window was judged by."""
    yaw: float | None = None
    pitch: float | None = None
    """A head's angles in degrees, which grow as the person turns to their right and looks up."""
    box_time: float | None = None
    """The media time of the frame that the box was found in, if it is of one frame."""
