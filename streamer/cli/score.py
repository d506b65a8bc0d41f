"""`score` and `search`."""

import math
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamer.cli.options import Device, Jobs, Models, Scheduler, load_models
from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.jobs.workers import Workers
    from streamer.search.coder import Indexer
    from streamer.tasks.model import Model


def score(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Videos, stills, skeletons or folders of them."),
    ],
    model: Models = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .jsonl or .csv file. A rerun carries it on."
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Start afresh, replacing existing results.")
    ] = False,
    segments: Annotated[
        bool, typer.Option("--segments", help="A row for each smoothed stretch, not each window.")
    ] = False,
    every: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only one window in so long, such as 60s.")
    ] = None,
    recorded: Annotated[
        str | None,
        typer.Option(
            metavar="TIME|PATTERN", help="When recording began, or its place in the file names."
        ),
    ] = None,
    annotate: Annotated[
        Path | None,
        typer.Option(metavar="FILE.mp4|FOLDER", help="Write video with the labels drawn on it."),
    ] = None,
    index: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep window codes for `search`.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option("--recipe", metavar="NAME|FILE", help="For a new index. [default: fast]"),
    ] = None,
    device: Device = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Label files and folders."""
    from streamer.batch.results import Results, open_results
    from streamer.batch.scoring import Scoring, find_files, recording_time
    from streamer.batch.stretches import Scorer
    from streamer.cli.display import Bars, stdout_format
    from streamer.jobs.workers import open_workers
    from streamer.search.store import open_moments
    from streamer.tasks.recipes import suffixes_for
    from streamer.video.folders import MEDIA_SUFFIXES

    models = load_models(model, device) if model or not index or output or annotate else []
    interval = _seconds("--every", every)
    progress = Bars(hidden=bool(models) and not output and sys.stdout.isatty())
    if interval is not None and (interval <= 0 or segments or index):
        raise StreamerError(
            "--every needs a positive time, and goes with neither --segments nor --index"
        )
    if recipe and not index:
        raise StreamerError("--recipe is for a new --index; a model brings its own")
    suffixes = frozenset().union(
        *[suffixes_for(each.labeller.recipe) for each in models] or [MEDIA_SUFFIXES]
    )
    files = find_files(paths, suffixes, progress)
    recording_time(recorded, Path())
    if recorded and "%" not in recorded and len(files) > 1:
        raise StreamerError(
            "--recorded with one time needs one file; for several, give a pattern such as %Y%m%d-%H%M%S"
        )
    files = [
        path
        for path in files
        if not (annotate and path.absolute().is_relative_to(annotate.absolute()))
    ]
    with ExitStack() as stack:
        results = Results(sys.stdout.buffer, stdout_format())
        if output:
            settings: dict[str, object] = {
                "models": [f"{each.name}@{each.fingerprint}" for each in models],
                "paths": list(map(os.fsencode, paths)),
                "options": [segments, interval, recorded, str(index), str(annotate)],
            }
            classes = [name for each in models for name in each.classes]
            results = stack.enter_context(open_results(output, classes, settings, overwrite))
        workers = stack.enter_context(open_workers(jobs, scheduler))
        indexer = _indexer(index, recipe, models, files, device, workers) if index else None
        store = stack.enter_context(open_moments(index, create=True)) if index else None
        copies = _copies(files, annotate, overwrite or results.is_resumed) if annotate else {}
        Scoring(
            Scorer(models, indexer, interval), results, progress, segments, recorded, store, copies
        ).run(files, workers)
    raise typer.Exit(min(progress.faults, 1))


def _indexer(
    folder: Path,
    recipe: str | None,
    models: list["Model"],
    files: list[Path],
    device: str | None,
    workers: "Workers",
) -> "Indexer":
    from streamer.deep.devices import use_device
    from streamer.search.index import load_indexer, make_indexer
    from streamer.search.store import CODER_FILE
    from streamer.tasks.recipes import load_recipe
    from streamer.tasks.scene.labeller import SceneLabeller
    from streamer.training.plan import Lesson, plan_lesson

    if (folder / CODER_FILE).exists():
        indexer = load_indexer(folder)
        if recipe and getattr(load_recipe(recipe), "channels", None) != indexer.recipe.channels:
            raise StreamerError(f"{folder}: was made with another recipe than {recipe}")
        use_device(device, bool(indexer.network))
        return indexer
    lenders = [each.labeller for each in models if isinstance(each.labeller, SceneLabeller)]
    if lenders and not recipe:
        return make_indexer(
            folder,
            files,
            Lesson(lenders[0].recipe, lenders[0].network, lenders[0].codebooks),
            workers,
        )
    return make_indexer(folder, files, plan_lesson(recipe, "scene", device=device), workers)


def _copies(files: list[Path], destination: Path, may_replace: bool) -> dict[Path, Path]:
    """Where each file's annotated copy goes."""
    if destination.suffix.lower() == ".mp4":
        if len(files) != 1:
            raise StreamerError(
                f"{destination}: one video needs one other as its input; for several, name a folder"
            )
        copies = {files[0]: destination}
    elif destination.suffix and not destination.is_dir():
        raise StreamerError(f"{destination}: --annotate writes an .mp4 file, or a folder of them")
    else:
        common = os.path.commonpath([path.absolute().parent for path in files] or [Path("/")])
        copies = {
            path: destination / f"{path.absolute().relative_to(common)}.mp4" for path in files
        }
    for original, copy in copies.items():
        if copy.exists() and (not may_replace or (original.exists() and copy.samefile(original))):
            raise StreamerError(
                f"{copy}: already exists; add --overwrite to replace it, unless it is the input"
            )
    return copies


def _seconds(option: str, text: str | None) -> float | None:
    from streamer.tables import parse_seconds

    try:
        return None if text is None else parse_seconds(text)
    except ValueError as error:
        raise StreamerError(f"{option}: {error}") from None


def search(
    index: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="An index made by `score --index`.")
    ],
    like: Annotated[
        Path, typer.Option(metavar="FILE", help="A clip, or a file with --start and --end.")
    ],
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Seconds or HH:MM:SS.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    top: Annotated[
        int, typer.Option(min=1, max=100_000, metavar="N", help="How many moments to list.")
    ] = 10,
) -> None:
    """List the moments of an archive that are most like an example."""
    import json

    from streamer.events.types import timestamp
    from streamer.events.writers import clock, printable
    from streamer.search.store import open_moments

    first = _seconds("--start", start) or 0
    last = _seconds("--end", end)
    if (last := math.inf if last is None else last) <= first:
        raise StreamerError("--end must be after --start")
    with open_moments(index) as store:
        if (example := store.moments_of(like)) is not None:
            example = example[(example["start"] >= first - 0.5) & (example["end"] <= last + 0.5)]
        if example is None or not len(example):
            from streamer.search.index import moments_like

            example = moments_like(index, like, first, last)
        matches = store.search(example, top, (like, first, last))
    for match in matches:
        time = timestamp(match.recorded and match.recorded + match.end)
        if sys.stdout.isatty():
            span = f"{clock(match.start)}–{clock(match.end)}"
            name = printable(str(match.path))
            print(f"{match.similarity:5.2f}  {span}  {name}  {time or ''}")
        else:
            fields = {
                "source": str(match.path),
                "start": match.start,
                "end": match.end,
                "time": time,
            }
            print(json.dumps(fields | {"similarity": round(match.similarity, 4)}))
