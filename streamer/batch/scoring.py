"""Labelling files and folders."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streamer.batch.describing import damage_message
from streamer.batch.progress import Progress
from streamer.errors import InputError, StreamerError
from streamer.events.types import Event, Numbering, Status
from streamer.events.writers import CsvFormat, json_line
from streamer.tasks.analyzer import analyze_file
from streamer.tasks.cookbook import suffixes_for
from streamer.tasks.model import Model
from streamer.userfiles import naming
from streamer.video.folders import media_files


def score_files(paths: list[Path], models: list[Model], progress: Progress) -> Iterator[Event]:
    numbering = Numbering()
    for given in paths:
        if not (
            files := media_files(
                given, frozenset().union(*(suffixes_for(m.labeller.recipe) for m in models))
            )
            if given.is_dir()
            else [given]
        ):
            progress.fault(f"{given}: holds no videos or stills")
        for path in files:
            try:
                for event in analyze_file(models, str(path)):
                    if isinstance(event, Status):
                        progress.fault(damage_message(path, event.detail, event.start))
                    yield numbering.stamp(event)
            except InputError as error:
                progress.fault(str(error))


@contextmanager
def open_results(
    path: Path, models: list[Model], overwrite: bool
) -> Iterator[Callable[[Event], object]]:
    if path.suffix.lower() not in {".csv", ".jsonl"}:
        raise StreamerError(f"{path}: results are written as .jsonl or .csv")
    if path.exists() and not overwrite:
        raise StreamerError(f"{path}: already exists; add --overwrite to replace it")
    with naming(path), path.open("wb") as file:
        if path.suffix.lower() == ".csv":
            line = CsvFormat(name for model in models for name in model.classes)
            file.write(line.header)
            yield lambda event: file.write(line(event))
        else:
            yield lambda event: file.write(json_line(event))
