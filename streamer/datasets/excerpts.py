"""A sample of unlabelled footage, whose cost does not grow with the archive."""

import random
from collections.abc import Callable

import numpy as np

from streamer.datasets.items import Item
from streamer.errors import InputError
from streamer.video.files import VideoFile

_MOST = 300


def spread_excerpts(items: list[Item], length: float, fault: Callable[[str], None]) -> list[Item]:
    """Choose stretches of this length that are spread over the items, and cover at most half."""
    chosen, excerpts = random.Random(0).sample(items, min(len(items), _MOST)), []
    for item in sorted(chosen, key=lambda item: item.path):
        try:
            with VideoFile(item.path) as video:
                duration = min(video.duration or 0, item.end) - item.start
        except InputError as error:
            fault(str(error))
            continue
        count = max(min(_MOST // len(chosen), int(duration / length / 2)), 1)
        starts = item.start + np.linspace(0, max(duration - length, 0), count, False).round()
        excerpts += [
            Item(item.path.absolute(), "", "", start, min(start + length, item.end), crop=item.crop)
            for start in starts.tolist()
        ]
    return excerpts
