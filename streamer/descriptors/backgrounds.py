"""The ways in which a fixed camera's scene usually looks, and how a window differs from them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.compiled import inlined, kernel
from streamer.compiled.simd import LANES, Lanes, load, splat, sqrt, store, where
from streamer.descriptors.grids import box_means, middle
from streamer.descriptors.snapshots import Snapshot

CELL = 4
"""A cell's side in the pixels of a look. It is twice that in those of a frame."""

_MOST = 16
_LEAST_SHARE = 0.07
"""A background is the median of at least this share of the footage, so that no event is in it."""
_LEAST_GAIN = 0.05
_FLAT = 40.0
"""A cell with less energy per pixel than this has too little detail to differ by."""
_FAINT_COLOUR = 10.0


class Comparison(NamedTuple):
    """The maps have one number for each cell, from 0 for no difference to about 1."""

    differing: Floats
    """The difference in detail that each snapshot has at least."""
    lasting: Floats
    """The difference in detail that is the same at the start and at the end."""
    recoloured: Floats
    """The difference in colour that is the same throughout."""
    detail: Floats
    """Whether the likest background has any detail to lose."""
    lost: Floats
    """The part of that detail which no snapshot shows."""
    faded: float
    """The part of `lost` where next to no detail has taken its place."""
    likeness: float
    """The correlation of the whole picture with the likest background."""


class Backgrounds(msgspec.Struct, frozen=True, dict=True):
    looks: Floats
    colours: Floats

    @classmethod
    def choose(cls, looks: Floats, colours: Floats) -> Self:
        """Pick the few samples that are most like all the rest, and take a median around each."""
        units = _units(looks)
        likeness = units @ units.T
        covered, chosen = np.zeros(len(looks), np.float32), list[int]()
        while len(chosen) < _MOST:
            gains = np.maximum(likeness - covered, 0).sum(axis=1)
            if chosen and gains.max() < _LEAST_GAIN:
                break
            chosen.append(int(gains.argmax()))
            covered = np.maximum(covered, likeness[chosen[-1]])
        sizes = np.bincount(likeness[chosen].argmax(axis=0), minlength=len(chosen))
        least = max(3, math.ceil(_LEAST_SHARE * len(looks)))
        groups = [
            np.argsort(-likeness[centre], kind="stable")[: max(size, least)]
            for centre, size in zip(chosen, sizes, strict=True)
        ]
        return cls(
            *(np.stack([middle(part[each]) for each in groups]) for part in (looks, colours))
        )

    def with_median_of(self, looks: Floats, colours: Floats) -> Self:
        """The same backgrounds and one more."""
        return type(self)(
            np.concatenate([self.looks, middle(looks)[None]]),
            np.concatenate([self.colours, middle(colours)[None]]),
        )

    @cached_property
    def _cells(self) -> Floats:
        return _by_cell(np.array(self.looks, np.float32))

    @cached_property
    def _units(self) -> Floats:
        return _units(self.looks)

    def compare(self, snapshots: Sequence[Snapshot]) -> Comparison:
        """Each cell is compared with whichever background suits it best."""
        looks = np.array([each.look for each in snapshots], np.float32)
        shape = looks.shape[1] // CELL, looks.shape[2] // CELL
        cells = _by_cell(looks)
        maps = np.empty((5, cells.shape[2]), np.float32)
        likeness = self._units @ _units(looks.mean(axis=0, keepdims=True))[0]
        likest = int(likeness.argmax())
        _compare_cells(cells, self._cells, likest, maps)
        differing, lasting, detail, lost, faded = maps[:, : math.prod(shape)].reshape(5, *shape)
        colours = np.array([each.colour for each in snapshots], np.float32)
        return Comparison(
            differing,
            lasting,
            _recoloured(colours, self.colours[likest].astype(np.float32)),
            detail,
            lost,
            float(faded.sum() / (lost.sum() + 1)),
            float(likeness[likest]),
        )


def _units(looks: Floats) -> Floats:
    rows = looks.reshape(len(looks), -1).astype(np.float32)
    return rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1)  # type: ignore[no-any-return]


@kernel
def _by_cell(looks: Floats) -> Floats:
    """Rearrange to (looks, pixels of a cell, cells), with the cells padded to whole lanes."""
    count, height, width = looks.shape
    columns = width // CELL
    lanes = math.ceil(height // CELL * columns / LANES)
    out = np.zeros((count, CELL**2, lanes * LANES), np.float32)
    for look in range(count):
        for y in range(height):
            for x in range(CELL):
                source, target = (
                    looks[look, y, x:],
                    out[look, y % CELL * CELL + x, y // CELL * columns :],
                )
                for column in range(columns):
                    target[column] = source[column * CELL]
    return out


def _recoloured(colours: Floats, usual: Floats) -> Floats:
    shifts, energy = _colour_shifts(colours.reshape(len(colours), 2, -1), usual.reshape(2, -1))
    agreement = _agreement(shifts, energy, _FAINT_COLOUR + 8 * middle(energy, axis=1))
    return box_means(agreement.reshape(usual.shape[1:]), 2, 2, step=2)


@kernel
def _colour_shifts(colours: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """Allow for the loss of saturation that dusk and infrared light bring."""
    count, _, places = colours.shape
    shifts, energy = np.empty_like(colours), np.zeros((count, places), np.float32)
    for each in range(count):
        shared, own = np.float32(0), np.float32(100)
        for plane in range(2):
            for place in range(places):
                shared += colours[each, plane, place] * usual[plane, place]
                own += usual[plane, place] * usual[plane, place]
        saturation = np.float32(min(max(float(shared / own), 0), 1.5))
        for plane in range(2):
            for place in range(places):
                shift = colours[each, plane, place] - saturation * usual[plane, place]
                shifts[each, plane, place] = shift
                energy[each, place] += shift * shift
    return shifts, energy


@kernel
def _agreement(shifts: Floats, energy: Floats, faint: Floats) -> Floats:
    """The least likeness of a later shift to the first one, at each place."""
    out = np.ones(energy.shape[1], np.float32)
    for each in range(len(shifts)):
        for place in range(0, len(out), LANES):
            shared = splat(0, out)
            for plane in range(2):
                shared += load(shifts, (0, plane, place)) * load(shifts, (each, plane, place))
            first, later = load(energy, (0, place)), load(energy, (each, place))
            likeness = shared / sqrt((first + faint[0]) * (later + faint[each]))
            store(out, (place,), _least(load(out, (place,)), where(likeness > 0, likeness, 0)))
    return out


@inlined
def _least(one: Lanes, other: Lanes) -> Lanes:
    return where(one > other, other, one)


@inlined
def _product(first: Floats, second: Floats, cell: int) -> Lanes:
    summed = splat(0, first)
    for pixel in range(CELL**2):
        summed += load(first, (pixel, cell)) * load(second, (pixel, cell))
    return summed * (1 / CELL**2)


@inlined
def _difference(shared: Lanes, own: Lanes, mixed: Lanes, usual: Lanes) -> Lanes:
    """The energy left by taking the background away, at between half and twice its contrast."""
    gain = mixed / (usual + 1e-3)
    gain = where(gain > 2, 2, where(gain > 0.5, gain, 0.5))
    scaled = gain * gain * usual
    left = shared - 2 * gain * mixed + scaled
    return where(left > 0, left, 0) / (own + scaled + _FLAT)


@kernel
def _compare_cells(looks: Floats, backgrounds: Floats, likest: int, out: Floats) -> None:
    first, last = looks[0], looks[-1]
    for cell in range(0, looks.shape[2], LANES):
        differing, lasting = splat(1, out), splat(1, out)
        shared = _product(first, last, cell)
        ends = 0.5 * (_product(first, first, cell) + _product(last, last, cell))
        for background in backgrounds:
            usual = _product(background, background, cell)
            for look in looks:
                own, mixed = _product(look, look, cell), _product(look, background, cell)
                differing = _least(differing, _difference(own, own, mixed, usual))
            mixed = 0.5 * (_product(first, background, cell) + _product(last, background, cell))
            lasting = _least(lasting, _difference(shared, ends, mixed, usual))
        background = backgrounds[likest]
        usual = _product(background, background, cell)
        detail, kept = usual / (usual + _FLAT), splat(0, out)
        for look in looks:
            own, mixed = _product(look, look, cell), _product(look, background, cell)
            match = mixed * mixed / ((own + 1) * (usual + 1))
            kept = where(mixed > 0, where(match > kept, match, kept), kept)
        lost = detail * (1 - _least(kept * 2.5, splat(1, out)))
        maps = differing, _least(lasting, differing), detail, lost, where(usual > 8 * ends, lost, 0)
        for plane in range(5):
            store(out, (plane, cell), maps[plane])
