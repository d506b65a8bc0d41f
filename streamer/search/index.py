"""Making an index's coder from the archive itself, and coding the example to search for."""

import math
import random
from pathlib import Path

import msgspec
import numpy as np

from streamer.analysis.recipe import Recipe
from streamer.arrays import Floats
from streamer.container import read_archive, write_archive
from streamer.datasets.items import Item
from streamer.datasets.reading import item_footage
from streamer.errors import InputError, StreamerError
from streamer.jobs.progress import Progress
from streamer.jobs.workers import Workers
from streamer.search.coder import Indexer
from streamer.search.store import CODER_FILE, MOMENT
from streamer.tasks.scene.describing import DescribedItems
from streamer.tasks.scene.fitting import fit_encoder, summaries
from streamer.training.plan import Lesson
from streamer.userfiles import file_errors, replacing
from streamer.video.files import VideoFile

_FORMAT, _VERSION = "streamer index", 1
_EXCERPTS, _MOST_WINDOWS = 300, 1000


class _CoderFile(msgspec.Struct, kw_only=True):
    format: str = _FORMAT
    version: int = _VERSION
    descriptor_versions: list[int]
    indexer: Indexer


def load_indexer(folder: Path) -> Indexer:
    with file_errors(path := folder / CODER_FILE), path.open("rb") as file:
        return read_archive(file, path, _CoderFile, _FORMAT, _VERSION).indexer


def make_indexer(folder: Path, files: list[Path], lesson: Lesson, workers: Workers) -> Indexer:
    """From excerpts spread over the files, and the lesson's codebooks if it has any."""
    if not isinstance(recipe := lesson.recipe, Recipe):
        raise StreamerError("--index needs a scene recipe")
    with DescribedItems(
        _excerpts(files, recipe), recipe, lesson.network, workers, _Unheard()
    ) as data:
        if not data.items:
            raise InputError(f"{folder}: none of the files can be read, so no index was made")
        encoder = fit_encoder(data, list(range(len(data.items))), lesson.codebooks)
        windows = [(item, window) for item, each in enumerate(data.windows) for window in each]
        some = sorted(random.Random(0).sample(windows, min(len(windows), _MOST_WINDOWS)))
        codes = [encoder.encode(hops)[0] for hops in summaries(data, encoder, some)]
    indexer = Indexer.fit(
        recipe, [channel.codebook for channel in encoder.channels], lesson.network, codes
    )
    with file_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / CODER_FILE) as file:
        versions = [channel.descriptor.version for channel in recipe.channels]
        write_archive(file, _CoderFile(descriptor_versions=versions, indexer=indexer))
    return indexer


class _Unheard(Progress):
    def fault(self, message: str) -> None:
        """Scoring the file will report it."""


def _excerpts(files: list[Path], recipe: Recipe) -> list[Item]:
    chosen = random.Random(0).sample(files, min(len(files), _EXCERPTS))
    length = recipe.window + recipe.hop
    items = []
    for path in sorted(chosen):
        try:
            with VideoFile(path) as video:
                duration = video.duration or 0
        except InputError:
            continue
        count = max(min(_EXCERPTS // len(chosen), int(duration / length / 2)), 1)
        starts = np.linspace(0, max(duration - length, 0), count, endpoint=False).round().tolist()
        items += [Item(path.absolute(), "", "", start, start + length) for start in starts]
    if not items:
        raise InputError("None of the files can be read, so no index was made")
    return items


def moments_like(folder: Path, path: Path, start: float = 0, end: float = math.inf) -> Floats:
    indexer = load_indexer(folder)
    stream = indexer.stream()
    for footage in item_footage(
        Item(path, "", "", start, end), {indexer.recipe.hop: indexer.recipe.views}
    ):
        stream.push(footage)
    return np.frombuffer(stream.records(), MOMENT)
