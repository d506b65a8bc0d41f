"""Drawing on video without converting it: what is drawn once in colour is laid over many frames."""

from collections.abc import Callable

import av
import cv2
import numpy as np
from cv2.typing import MatLike

from streamer.arrays import Pixels
from streamer.video.halving import pixels_of

_BLACK = 16, 128, 128


class Overlay:
    """What `draw` does to a BGR picture of an even size, for frames of that size in YUV 4:2:0."""

    def __init__(self, width: int, height: int, draw: Callable[[Pixels], None]) -> None:
        # The difference between the drawings on white and on black is how much shows through.
        on_black, on_white = (np.full((height, width, 3), level, np.uint8) for level in (0, 255))
        draw(on_black)
        draw(on_white)
        clear = cv2.extractChannel(cv2.subtract(on_white, on_black, on_white), 1)
        x, y, across, down = cv2.boundingRect(cv2.bitwise_not(clear))
        left, top, right, bottom = x // 2, y // 2, (x + across + 1) // 2, (y + down + 1) // 2
        fine, coarse = (np.s_[n * top : n * bottom, n * left : n * right] for n in (2, 1))
        self._layers: list[tuple[tuple[slice, slice], MatLike, MatLike]] = []
        if across:
            halved = cv2.resize(clear[fine], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            samples = cv2.cvtColor(on_black[fine], cv2.COLOR_BGR2YUV_I420).ravel()
            planes = np.split(samples, [4 * halved.size, 5 * halved.size])
            parts = (fine, clear[fine]), (coarse, halved), (coarse, halved)
            for (place, shown), plane, black in zip(parts, planes, _BLACK, strict=True):
                paint = cv2.addWeighted(plane.reshape(shown.shape), 1, shown, -black / 255, 0)
                self._layers.append((place, shown, paint))

    def lay_on(self, frame: av.VideoFrame) -> None:
        for plane, (place, shown, paint) in zip(frame.planes, self._layers, strict=False):
            part = pixels_of(plane)[place]
            cv2.add(cv2.multiply(part, shown, part, 1 / 255), paint, part)
