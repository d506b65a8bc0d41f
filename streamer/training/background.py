"""`--background`: learning from hours of unlabelled ordinary footage, through a few of its windows.

A first model learns from excerpts spread evenly over the footage. It then watches all of it, and
the windows that it most wrongly takes for each class join the excerpts for the final model.
"""

import math
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

from streamer.alerts.alerter import evidence
from streamer.analysis.labeller import Labeller
from streamer.analysis.recipe import Recipe
from streamer.datasets.items import Item
from streamer.errors import InputError, StreamerError
from streamer.events.types import Window
from streamer.jobs.job import Job
from streamer.labels import BACKGROUND, UNKNOWN
from streamer.training.footage import Footage, scored_footage
from streamer.video.files import video_length
from streamer.video.folders import VIDEO_SUFFIXES, media_files
from streamer.video.hops import Crop

_EXCERPTS, _MOST_MINED = 100, 200
_LONGEST_PIECE, _LEAST_PIECES = 300.0, 5
"""Footage is cut into pieces, which are watched on different cores and held out as groups."""
_BATCH = 200
"""How many pieces' windows are held in memory at once."""
_APART = 10.0
"""Mined windows lie at least this many seconds apart."""


class Background:
    def __init__(self, pieces: list[Footage], recipe: Recipe, labelled: list[Item]) -> None:
        self._pieces, self._recipe = pieces, recipe
        self._folds = sorted({item.fold for item in labelled if item.fold})
        self._has_tests = any(item.is_test for item in labelled)
        self.seconds = sum(piece.end - piece.start for piece in pieces)

    @classmethod
    def at(
        cls, path: Path, crop: Crop | None, recipe: Recipe, labelled: list[Item], job: Job
    ) -> "Background":
        """Find the videos at a path, leaving out any that the labelled items come from."""
        taken, lengths = {item.path.resolve() for item in labelled}, {}
        for file in media_files(path, VIDEO_SUFFIXES) if path.is_dir() else [path]:
            try:
                if file.resolve() not in taken:
                    lengths[file] = video_length(file)
            except InputError as error:
                job.progress.fault(str(error))
        if not (total := sum(lengths.values())):
            raise StreamerError(f"{path}: holds no readable video that is not labelled already")
        longest = min(max(total / _LEAST_PIECES, 5 * recipe.window), _LONGEST_PIECE)
        pieces = [
            Footage(file, crop, start, end)
            for file, length in lengths.items()
            for start, end in pairwise(
                np.linspace(0, length, math.ceil(length / longest) + 1).tolist()
            )
        ]
        return cls(pieces, recipe, labelled)

    def _item(self, number: int, start: float, seconds: float) -> Item:
        """A piece is held out whole, in one of the user's folds or on one side of their split."""
        path, crop, *_ = self._pieces[number]
        fold = self._folds[number % len(self._folds)] if self._folds else None
        is_test = number % _LEAST_PIECES == 1 if self._has_tests else None
        group = f"background {number}"
        return Item(path, BACKGROUND, group, start, start + seconds, fold, is_test, crop)

    def excerpts(self) -> list[Item]:
        length = self._recipe.window + self._recipe.hop
        ends = np.cumsum([piece.end - piece.start for piece in self._pieces])
        count = max(min(_EXCERPTS, int(self.seconds / length)), 1)
        items = []
        for moment in (np.arange(count) + 0.5) * self.seconds / count:
            piece = self._pieces[number := int(np.searchsorted(ends, moment))]
            start = min(piece.end - (ends[number] - moment) - length / 2, piece.end - length)
            items.append(self._item(number, round(max(float(start), piece.start), 1), length))
        return list(dict.fromkeys(items))

    def mistakes(self, labeller: Labeller, job: Job) -> list[Item]:
        """Give the windows that the labeller most confidently takes for each of the other classes."""
        wrong: defaultdict[str, list[tuple[int, Window]]] = defaultdict(list)
        for first in range(0, len(self._pieces), _BATCH):
            pieces = self._pieces[first : first + _BATCH]
            found = scored_footage("Searching the background", labeller, pieces, job)
            for number, piece in enumerate(pieces, first):
                for window in _peaks(found.get(piece, [])):
                    wrong[window.label].append((number, window))
            for each in wrong.values():
                each[:] = sorted(each, key=lambda pair: -evidence(pair[1]))[:_MOST_MINED]
        chosen = (pair for each in wrong.values() for pair in each[: _MOST_MINED // len(wrong) + 1])
        return [self._item(number, w.start, w.end - w.start) for number, w in chosen]


def _peaks(windows: list[Window]) -> list[Window]:
    """Keep the windows that were given a class, unless they lie near a more confident one."""
    kept: list[Window] = []
    named = (each for each in windows if each.label not in {BACKGROUND, UNKNOWN})
    for window in sorted(named, key=evidence, reverse=True):
        if all(o.label != window.label or abs(o.start - window.start) >= _APART for o in kept):
            kept.append(window)
    return kept
