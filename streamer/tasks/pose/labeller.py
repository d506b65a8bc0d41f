"""A trained pose model."""

import re
from functools import cached_property
from typing import Annotated, Literal, Self

import msgspec
import numpy as np

from streamer.analysis.channels import Codebook, region_of_cell
from streamer.analysis.tracks import Sighting, TrackLabeller, TrackRecipe
from streamer.arrays import Floats, Mask, Pixels
from streamer.coding.coders import VladSpec
from streamer.coding.vlad import unit
from streamer.coding.whitening import whitening_matrix
from streamer.descriptors import heads
from streamer.faces import crops
from streamer.geometry.flat import Euclid
from streamer.geometry.metric import Points
from streamer.geometry.spd_matrices import SPDMatrices
from streamer.learn.radial import RadialClassifier

_CELL, _BLOCK, _RIDGE = 8, 2, 0.05
_GRID = (crops.SIDE // _CELL - _BLOCK + 1,) * 2
_REGIONS = 2, 2
_VLAD_SHARE = 0.15
_CROPS_PER_WINDOW = 4
_MIRROR_MARK = 0.25
"""A code says whether its crop was mirrored: labels are seldom quite symmetric, and need not be."""


class PoseRecipe(TrackRecipe, frozen=True, kw_only=True):
    task: Literal["pose"] = "pose"
    coder: VladSpec = VladSpec(atoms=4, higher_order=True)
    copies: Annotated[int, msgspec.Meta(ge=0, le=20)] = 2
    """Degraded copies of each training crop."""


class Head:
    """A crop, and the scores that it has been given, for the next window to use again."""

    def __init__(self, crop: Pixels) -> None:
        self.crop = crop
        self.scores: dict[bool, Floats] = {}
        """By whether it was seen in a mirror."""


def head_points(pictures: list[Pixels]) -> Floats:
    """Log-Euclidean coordinates of each block's covariance, shape (crops, blocks, length)."""
    matrices = heads.head_covariances(pictures, _CELL, _BLOCK, _RIDGE)
    points = SPDMatrices(matrices.reshape(-1, *matrices.shape[-2:])).vectors
    return points.reshape(len(pictures), -1, points.shape[-1])


def mirror_order(classes: list[str]) -> list[int] | None:
    """The class that each becomes in a mirror, if their names tell: `left` and `right` swap."""
    names = [name.lower() for name in classes]
    swapped = [
        re.sub("left|right", lambda side: "right" if side[0] == "left" else "left", n)
        for n in names
    ]
    return (
        list(map(names.index, swapped)) if swapped != names and set(swapped) == set(names) else None
    )


class HeadCoder:
    """Codes a head as its blocks in their places, followed by their HO-R-VLAD for each region.

    The places are kept because the layout of a face tells most of its pose.
    """

    def __init__(self, spec: VladSpec, codebook: Codebook) -> None:
        self.codebook = codebook
        self._regions = region_of_cell(_GRID, _REGIONS)
        self._coder = spec.coder(Euclid(), Points(codebook.atoms), codebook.reference)

    @classmethod
    def fit(cls, spec: VladSpec, sample: Floats) -> Self:
        """Learn the whitening and the atoms from the points of some crops."""
        whitening = whitening_matrix(sample.reshape(-1, sample.shape[-1]))
        blocks = sample @ whitening
        atoms, reference = spec.learn(
            Euclid(), Points(np.concatenate(blocks)), np.random.default_rng(0)
        )
        spread = max(float(np.sqrt(blocks.var(axis=0).sum())), 1e-3)
        return cls(spec, Codebook(atoms.array, reference, whitening, spread))

    def codes(self, points: Floats, mirrored: Mask) -> Floats:
        assert self.codebook.projection is not None
        blocks, count = points @ self.codebook.projection, _REGIONS[0] * _REGIONS[1]
        regions = (count * np.arange(len(points))[:, None] + self._regions).ravel()
        sums = self._coder.sums(
            Points(blocks.reshape(len(regions), -1)), regions, count * len(points)
        )
        vlad = unit(self._coder.code(sums).reshape(len(points), -1))
        layout = blocks.reshape(len(points), -1) / self.codebook.spread
        marks = np.where(mirrored, -_MIRROR_MARK, _MIRROR_MARK).astype(np.float32)[:, None]
        return np.hstack([layout * (1 - _VLAD_SHARE) ** 0.5, vlad * _VLAD_SHARE**0.5, marks])


class PoseLabeller(TrackLabeller, frozen=True, tag="pose"):
    recipe: PoseRecipe
    classes: list[str]
    codebook: Codebook
    classifier: RadialClassifier
    cropped: bool = False
    """It was taught from ready-made crops, so `evaluate` expects those."""

    def __post_init__(self) -> None:
        if self.classifier.linear.n_outputs != len(self.classes):
            raise ValueError("the classifier does not match the classes")

    @cached_property
    def _coder(self) -> HeadCoder:
        return HeadCoder(self.recipe.coder, self.codebook)

    @cached_property
    def _mirror(self) -> list[int] | None:
        return mirror_order(self.classes)

    def crop(self, sighting: Sighting) -> Pixels:
        return crops.head(sighting.picture, sighting.face)

    def describe(self, crop: Pixels) -> Head:
        return Head(crop)

    def judge(self, people: list[list[Head]]) -> list[tuple[Floats, bool]]:
        """A person's scores are the mean over a few crops, of which every other one is mirrored."""
        chosen = list(map(self._few, people))
        if new := [(head, side) for few in chosen for head, side in few if side not in head.scores]:
            pictures = [head.crop[:, ::-1].copy() if side else head.crop for head, side in new]
            codes = self._coder.codes(head_points(pictures), np.array([side for _, side in new]))
            for (head, side), scores in zip(new, self.classifier.probabilities(codes), strict=True):
                head.scores[side] = scores[self._mirror] if side else scores
        return [
            (np.mean([head.scores[side] for head, side in few], axis=0), True) for few in chosen
        ]

    def _few(self, heads: list[Head]) -> list[tuple[Head, bool]]:
        """Choose crops from the middles of equal parts, so that overlapping windows share them."""
        count = min(2 * len(heads), _CROPS_PER_WINDOW)
        return [
            (heads[(2 * part + 1) * len(heads) // (2 * count)], bool(self._mirror and part % 2))
            for part in range(count)
        ]
