"""A bounded sample of all that a camera has shown, and the file that keeps it across restarts."""

from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.container import load_container, save_container
from streamer.tasks.anomaly.measures import Amounts
from streamer.tasks.anomaly.recipe import AnomalyRecipe
from streamer.userfiles import file_errors

FORMAT, VERSION = "streamer anomaly state", 1
MOST_BLOCKS = 240

_OLDEST = 14 * 24 * 3600
"""Blocks are forgotten after this many seconds of watching."""


class Memory(msgspec.Struct, frozen=True, kw_only=True):
    """The first axis of every array counts blocks of a few seconds, from the oldest."""

    format: str = FORMAT
    version: int = VERSION
    recipe: AnomalyRecipe
    times: Floats
    """How many seconds had been learned from when each block ended."""
    looks: Floats
    colours: Floats
    peaks: Amounts

    @classmethod
    def of_block(
        cls, recipe: AnomalyRecipe, seconds: float, look: Floats, colour: Floats, peaks: Amounts
    ) -> Self:
        def row(array: Floats) -> Floats:
            return array[None].astype(np.float16)

        return cls(
            recipe=recipe,
            times=np.array([seconds]),
            looks=row(look),
            colours=row(colour),
            peaks={name: row(each) for name, each in peaks.items()},
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        return load_container(path, cls, FORMAT, VERSION)

    def save(self, path: Path) -> None:
        with file_errors(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
        save_container(path, self)

    @property
    def seconds(self) -> float:
        return float(self.times[-1])

    def followed_by(self, block: "Memory") -> Self:
        """Add a block. Once the memory is full, another block makes room for it."""
        times = np.append(self.times, self.seconds + block.seconds)
        gap = _most_spare(times) if len(times) > MOST_BLOCKS else len(times)

        def joined(old: Floats, new: Floats) -> Floats:
            return np.concatenate([old[:gap], old[gap + 1 :], new])

        return msgspec.structs.replace(
            self,
            times=joined(self.times, times[-1:]),
            looks=joined(self.looks, block.looks),
            colours=joined(self.colours, block.colours),
            peaks={name: joined(each, block.peaks[name]) for name, each in self.peaks.items()},
        )


def _most_spare(times: Floats) -> int:
    """The block that leaves the smallest gap for its age, so that recent footage is kept densely."""
    ages = times[-1] - times
    if ages[0] > _OLDEST:
        return 0
    return 1 + int(np.argmin((times[2:] - times[:-2]) / ages[1:-1] ** 0.8))
