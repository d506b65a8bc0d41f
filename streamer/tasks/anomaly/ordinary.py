"""What is ordinary for one camera, and how far a window goes beyond it."""

from typing import NamedTuple, Self

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.descriptors.backgrounds import Backgrounds, Comparison
from streamer.descriptors.grids import dilated
from streamer.events.types import Box
from streamer.learn.envelopes import fit_envelope
from streamer.tasks.anomaly.measures import MEASURES, Amounts, picture_amounts
from streamer.tasks.anomaly.recipe import Observation

WHOLE_PICTURE: Box = 0.0, 0.0, 1.0, 1.0
COVERED, DEFOCUSED, FROZEN, TURNED = "covered", "defocused", "frozen", "turned"

_OF_CAMERA = "lost detail", "blur", "stillness"
_ALLOWANCE = 1.15
"""What was taught as ordinary stays so when it comes again this much stronger."""
_BOX_SHARE = 0.75
"""The box takes in the places around the peak that reach this share of its level."""


class Judgement(NamedTuple):
    level: float
    reason: str | None = None
    """It is given with the box if the level is above 1."""
    box: Box | None = None
    heat: Floats | None = None
    """The level of each cell, unless the fault is the camera's."""


class Ordinary(msgspec.Struct, frozen=True):
    backgrounds: Backgrounds
    limits: Amounts

    @classmethod
    def fit(
        cls, backgrounds: Backgrounds, peaks: Amounts, seconds: float, tolerance: float
    ) -> tuple[Self, Floats]:
        """Learn from the peaks of each block, which were measured without that block's look.

        The second result is the level that each block would have had if it had been held out.
        """
        limits, levels = {}, []
        for name, pooling in MEASURES.items():
            envelope = fit_envelope(peaks[name].astype(np.float32), seconds, pooling)
            scale = 1 if name in _OF_CAMERA else tolerance
            limits[name] = envelope.limits * scale
            levels.append(envelope.held_out / scale)
        return cls(backgrounds, limits), np.max(levels, axis=0)

    def allowing(self, seen: Observation) -> Self:
        """Raise each limit that a window comes near, at that place and those next to it.

        The limits on the camera's faults stay, since they hold for the whole picture.
        """
        amounts, limits = measure(seen, self.backgrounds)[0], dict(self.limits)
        for name in limits.keys() - set(_OF_CAMERA):
            wanted = _ALLOWANCE * amounts[name]
            near = dilated(np.where(wanted > self.limits[name], wanted, 0), 1, 1)
            limits[name] = np.maximum(limits[name], near).astype(np.float32)
        return type(self)(self.backgrounds, limits)

    def judge(self, amounts: Amounts, comparison: Comparison) -> Judgement:
        ratios = {name: amounts[name] / limits for name, limits in self.limits.items()}
        lost, blur, stillness = (ratios.pop(name).item() for name in _OF_CAMERA)
        levels = {name: float(each.max()) for name, each in ratios.items()}
        name = max(levels, key=levels.__getitem__)
        level, fault = levels[name], max(lost, blur, stillness)
        # A working camera has some blur, say, which would hide the level of the scene below it.
        if fault > 1 and (reason := _camera_fault(lost > 1, blur > 1, level > 1, comparison)):
            return Judgement(max(fault, level), reason, WHOLE_PICTURE)
        if level <= 1:
            # Speed is the steadiest measure, so the others count for less until they near their limits.
            return Judgement(max(levels["speed"], level**2))
        speeds = ratios["speed"]
        ratios["crowd"] = speeds * (levels["crowd"] / (speeds.max() + 1e-9))
        shape, places = comparison.detail.shape, ratios[name].max(axis=0)
        heat = np.max([_on_cells(each.max(axis=0), shape) for each in ratios.values()], axis=0)
        marked = places >= places.max() / 2 if name == "crowd" else _around_peak(places)
        return Judgement(level, self._reason(name, places), _bounds(_on_cells(marked, shape)), heat)

    def _reason(self, name: str, places: Floats) -> str:
        if name == "direction":
            limits = self.limits[name].max(axis=0)
            is_quiet = limits.flat[places.argmax()] <= 1.25 * self.limits[name].min()
            return "movement" if is_quiet else name
        return name.removeprefix("wide ")


def measure(seen: Observation, backgrounds: Backgrounds) -> tuple[Amounts, Comparison]:
    comparison = backgrounds.compare(seen.snapshots)
    return seen.motion | picture_amounts(seen.snapshots, comparison), comparison


def _camera_fault(
    is_lost: bool, is_blurred: bool, is_event: bool, comparison: Comparison
) -> str | None:
    """Give None where it is a large event that hides a part of the scene."""
    if is_lost and comparison.faded > 0.8:
        return COVERED
    if is_blurred:
        return DEFOCUSED if comparison.likeness > 0.25 else COVERED
    if not is_lost:
        return FROZEN
    rows, columns = comparison.lost.shape
    lost, detail = (
        each.reshape(2, rows // 2, 2, columns // 2).sum(axis=(1, 3))
        for each in (comparison.lost, comparison.detail)
    )
    # If a quarter of the picture is as it was, then the camera has not moved.
    if (lost + 1 < 0.15 * detail).any() or comparison.likeness > 0.5:
        return None if is_event else COVERED
    return TURNED


def _on_cells(boxes: Floats, shape: tuple[int, ...]) -> Floats:
    """Give each cell the greatest value of the boxes that cover it."""
    cells = np.zeros(shape, np.float32)
    rows, columns = boxes.shape
    for top, left in np.ndindex(shape[0] - rows + 1, shape[1] - columns + 1):
        part = cells[top : top + rows, left : left + columns]
        np.maximum(part, boxes, out=part)
    return cells


def _around_peak(places: Floats) -> Floats:
    """Mark the high places that are joined to the highest."""
    is_high = places >= _BOX_SHARE * places.max()
    marked = np.zeros(places.shape, np.float32)
    marked.flat[places.argmax()] = 1
    while ((grown := dilated(marked, 1, 1) * is_high) != marked).any():
        marked = grown
    return marked


def _bounds(marked: Floats) -> Box:
    (top, bottom), (left, right) = (
        (np.array([places.min(), places.max() + 1]) / length).tolist()
        for places, length in zip(marked.nonzero(), marked.shape, strict=True)
    )
    return round(left, 4), round(top, 4), round(right - left, 4), round(bottom - top, 4)
