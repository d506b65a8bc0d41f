"""A trained pose model."""

import re
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

import msgspec
import numpy as np

from streamer.analysis.channels import Codebook, region_of_cell
from streamer.analysis.tracks import Reading, Sighting, TrackLabeller, TrackReader, TrackRecipe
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
from streamer.tasks.pose.angles import MIRRORED, PoseGrid

_CELL, _BLOCK, _RIDGE = 8, 2, 0.05
_GRID = (crops.SIDE // _CELL - _BLOCK + 1,) * 2
_REGIONS = 2, 2
_VLAD_SHARE = 0.15
_CROPS_PER_WINDOW = 4
_MIRROR_MARK = 0.25
"""A code says whether its crop was mirrored: labels are seldom quite symmetric, and need not be."""
_PROFILE_YAW, _PROFILE_TURN = 40, 0.25
"""A head is taken to be in profile if its yaw and the turn of its landmarks both reach these.

The yaw is low because profiles before other cameras are underestimated.
"""
_SAME_POSE = 30
"""Crops whose yaws are within this many degrees show one pose."""


class PoseRecipe(TrackRecipe, frozen=True, kw_only=True):
    task: Literal["pose"] = "pose"
    coder: VladSpec = VladSpec(atoms=4, higher_order=True)
    copies: Annotated[int, msgspec.Meta(ge=0, le=20)] = 2
    """Degraded copies of each training crop."""


class Estimate(NamedTuple):
    """What the model makes of one crop."""

    scores: Floats
    angles: Floats | None
    turn: float


class Head:
    """A crop, and the estimates that it has been given, for the next window to use again."""

    def __init__(self, crop: Pixels, turn: float = 0.0) -> None:
        self.crop, self.turn = crop, turn
        self.estimates: dict[bool, Estimate] = {}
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
    grid: PoseGrid | None = None
    """A model that was taught no angles has none."""

    def __post_init__(self) -> None:
        if self.classifier.linear.n_outputs != len(self.classes):
            raise ValueError("the classifier does not match the classes")
        regression = self.classifier.regression
        if self.grid and (regression is None or len(regression) != len(self.grid.poses)):
            raise ValueError("the classifier does not match the poses")

    @property
    def extra_fields(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("yaw", "pitch") if self.grid else ()

    @cached_property
    def _coder(self) -> HeadCoder:
        return HeadCoder(self.recipe.coder, self.codebook)

    @cached_property
    def _mirror(self) -> list[int] | None:
        return mirror_order(self.classes)

    def observe(self, sighting: Sighting) -> Head:
        return Head(crops.head(sighting.picture, sighting.face), crops.turn(sighting.face))

    def describe(self, crop: Pixels) -> Head:
        return Head(crop)

    def judge(self, people: list[list[Head]]) -> list[tuple[Floats, bool]]:
        return [(reading.scores, True) for reading in self.readings(people)]

    def reader(self) -> TrackReader:
        return lambda people, _: self.readings([person.kept for person in people])

    def readings(self, people: list[list[Head]]) -> list[Reading]:
        """A person's reading is the mean over a few crops, of which every other one is mirrored."""
        chosen = list(map(self._few, people))
        new = [(head, side) for few in chosen for head, side in few if side not in head.estimates]
        if new:
            self._estimate(new)
        return [pooled([head.estimates[side] for head, side in few]) for few in chosen]

    def _estimate(self, views: list[tuple[Head, bool]]) -> None:
        pictures = [head.crop[:, ::-1].copy() if side else head.crop for head, side in views]
        codes = self._coder.codes(head_points(pictures), np.array([side for _, side in views]))
        features = self.classifier.features(codes)
        scores = self.classifier.linear.probabilities(features)
        angles = self.grid.angles(self.classifier.regressed(features)) if self.grid else None
        for n, (head, side) in enumerate(views):
            head.estimates[side] = Estimate(
                scores[n, self._mirror] if side else scores[n],
                None if angles is None else angles[n] * (MIRRORED if side else 1),
                head.turn,
            )

    def _few(self, heads: list[Head]) -> list[tuple[Head, bool]]:
        """Choose a crop from each of some equal parts, so that overlapping windows share them.

        It is the middle one, unless the model knows angles and the part may hold a profile.
        """
        count, few = min(2 * len(heads), _CROPS_PER_WINDOW), []
        for part in range(count):
            middle = heads[(2 * part + 1) * len(heads) // (2 * count)]
            inside = heads[part * len(heads) // count : (part + 1) * len(heads) // count]
            turned = max([middle, *inside], key=lambda head: head.turn)
            head = turned if self.grid and turned.turn >= _PROFILE_TURN else middle
            few.append((head, bool(self._mirror and part % 2)))
        return few


def pooled(estimates: list[Estimate]) -> Reading:
    """Average a window's estimates. If one is of a profile, only those near the furthest count.

    A mean over all would call a head `front` that turned right round for half a second.
    """
    if estimates[0].angles is None:
        return Reading(np.mean([each.scores for each in estimates], axis=0))
    scores, angles, turns = map(np.array, zip(*estimates, strict=True))
    extents = np.abs(angles[:, 0]) * (turns >= _PROFILE_TURN)
    if len(estimates) > 2 and extents.max() >= _PROFILE_YAW:  # two are of a single picture
        near = np.abs(angles[:, 0] - angles[extents.argmax(), 0]) <= _SAME_POSE
        scores, angles = scores[near], angles[near]
    yaw, pitch = angles.mean(axis=0).tolist()
    return Reading(scores.mean(axis=0), yaw=yaw, pitch=pitch)
