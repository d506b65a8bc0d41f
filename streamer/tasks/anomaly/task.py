"""How an anomaly model is learned."""

import logging
from pathlib import Path

import numpy as np

from streamer.datasets.items import Item, load_items
from streamer.datasets.splits import Split
from streamer.descriptors.backgrounds import Backgrounds
from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.labels import BACKGROUND, label_key
from streamer.learn.report import Verdict
from streamer.tasks.anomaly.labeller import ANOMALY, NORMAL, AnomalyLabeller
from streamer.tasks.anomaly.measures import Amounts, greatest, picture_amounts, typical
from streamer.tasks.anomaly.ordinary import Ordinary
from streamer.tasks.anomaly.recipe import AnomalyRecipe
from streamer.tasks.anomaly.sampling import Block, read_blocks
from streamer.tasks.anomaly.testing import judge_files
from streamer.tasks.task import Options, Study, Task
from streamer.userfiles import file_errors
from streamer.video.folders import VIDEO_SUFFIXES, media_files

log = logging.getLogger(__name__)

_ORDINARY_LABELS = {NORMAL, BACKGROUND, "ordinary"}
_FOLDS = 5


class AnomalyStudy(Study[AnomalyLabeller]):
    def __init__(self, recipe: AnomalyRecipe, items: list[Item], job: Job) -> None:
        ordinary = [item for item in items if item.label == NORMAL and not item.is_test]
        self._blocks = {ordinary[n]: each for n, each in read_blocks(recipe, ordinary, job).items()}
        unreadable = set(ordinary) - self._blocks.keys()
        super().__init__([item for item in items if item not in unreadable], job)
        self._recipe = recipe

    def splits(self, least_classes: int) -> list[Split]:
        """There is nothing to measure unless some items are marked as anomalies or as tests."""
        is_marked = any(item.label == ANOMALY or item.is_test for item in self.items)
        splits = super().splits(least_classes) if is_marked else []
        return [split for split in splits if len(self._blocks_of(split.train)) >= _FOLDS]

    def fit(self, chosen: list[int]) -> AnomalyLabeller:
        recipe, blocks = self._recipe, self._blocks_of(chosen)
        if len(blocks) < _FOLDS:
            raise StreamerError(
                "Too little ordinary footage to learn from: at least 10 seconds are needed, "
                f"in clips of {recipe.window + recipe.hop:g} seconds or more"
            )
        looks, colours = map(np.stack, zip(*(typical(b.snapshots) for b in blocks), strict=True))
        folds, peaks = np.arange(len(blocks)) * _FOLDS // len(blocks), []
        for fold in range(_FOLDS):
            others = Backgrounds.choose(looks[folds != fold], colours[folds != fold])
            peaks += [self._peaks(blocks[n], others) for n in np.flatnonzero(folds == fold)]
        seconds = sum(len(b.snapshots) - recipe.hops_per_window + 1 for b in blocks) * recipe.hop
        ordinary, held_out = Ordinary.fit(
            Backgrounds.choose(looks, colours),
            {name: np.stack([each[name] for each in peaks]) for name in peaks[0]},
            seconds,
            recipe.tolerance,
        )
        if len(blocks) == sum(map(len, self._blocks.values())):
            log.info(
                "Learned from %.0f s of footage. Held out in turn, %d of its %d blocks are unusual.",
                seconds,
                (held_out > 1).sum(),
                len(blocks),
            )
        return AnomalyLabeller(recipe, ordinary)

    def judge(self, labeller: AnomalyLabeller, numbers: list[int]) -> list[Verdict]:
        alone = Job(runtime=self.job.runtime)  # this runs in one of several threads
        return judge_files(labeller, [self.items[number] for number in numbers], alone)

    def _blocks_of(self, numbers: list[int]) -> list[Block]:
        return [block for number in numbers for block in self._blocks.get(self.items[number], [])]

    def _peaks(self, block: Block, backgrounds: Backgrounds) -> Amounts:
        hops = self._recipe.hops_per_window
        windows = (block.snapshots[n : n + hops] for n in range(len(block.snapshots) - hops + 1))
        amounts = (picture_amounts(each, backgrounds.compare(each)) for each in windows)
        return block.motion | greatest(amounts)


class AnomalyTask(Task[AnomalyRecipe, AnomalyLabeller]):
    recipe_type, labeller_type = AnomalyRecipe, AnomalyLabeller
    least_classes = 1

    @classmethod
    def default_recipe(cls, options: Options) -> str:
        return "anomaly"

    @classmethod
    def untrained(cls) -> AnomalyLabeller:
        return AnomalyLabeller(AnomalyRecipe())

    def items(self, data: Path) -> list[Item]:
        """Label each item `normal` or `anomaly`.

        If some items have a label that means ordinary, the rest are anomalies. Otherwise labels
        say nothing about what is ordinary, unless the label is `anomaly`.
        """
        items = self._listed(data)
        keys = [label_key(item.label) for item in items]
        is_marked = self.options.untrimmed or not _ORDINARY_LABELS.isdisjoint(keys)
        ordinary = _ORDINARY_LABELS if is_marked else set(keys) - {ANOMALY}
        return [
            item._replace(label=NORMAL if key in ordinary else ANOMALY)
            for item, key in zip(items, keys, strict=True)
        ]

    def _listed(self, data: Path) -> list[Item]:
        with file_errors(data):
            if self.options.untrimmed or data.suffix.lower() in {".csv", ".tsv", ".txt"}:
                return load_items(data, VIDEO_SUFFIXES, self.options.untrimmed, unlabelled=NORMAL)
            if not data.is_dir():
                data.stat()
                return [Item(data, NORMAL, str(data))]
            if not (paths := media_files(data, VIDEO_SUFFIXES)):
                raise StreamerError(f"{data}: no videos found")
        return [Item(path, path.relative_to(data).parts[0], str(path)) for path in paths]

    def study(self, items: list[Item], job: Job) -> AnomalyStudy:
        return AnomalyStudy(self.recipe, items, job)

    def test(self, labeller: AnomalyLabeller, items: list[Item], job: Job) -> list[Verdict]:
        return judge_files(labeller, items, job)
