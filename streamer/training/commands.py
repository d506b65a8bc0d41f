"""`train` and `evaluate` as functions, which the command line and Python programs share."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from streamer.errors import StreamerError
from streamer.jobs.job import Resources, open_job
from streamer.jobs.progress import Progress
from streamer.tasks.model import Model, check_destination
from streamer.tasks.task import Options
from streamer.training.planning import descriptions, plan_test, plan_training
from streamer.training.validation import Evaluation, cross_validate, examine, fit_model
from streamer.video.crops import crop_option


def train(
    data: str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    words: Mapping[str, str | Sequence[str]] | None = None,
    task: str | None = None,
    recipe: str | os.PathLike[str] | None = None,
    codebook: str | os.PathLike[str] | None = None,
    backbone: str | os.PathLike[str] | None = None,
    finetune: bool = False,
    epochs: int | None = None,
    cropped: bool = False,
    crop: str | Sequence[float] | None = None,
    untrimmed: bool = False,
    background: str | os.PathLike[str] | None = None,
    tolerance: float | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Model:
    """Learn a model from a folder with a subfolder for each class, or from a CSV, or from `words`.

    The keywords are the options of `streamer train`. The model is saved to `output`, if that is
    given, and its `held_out` has the figures that the command prints. Bad options or data raise
    StreamerError. Clips that cannot be read are logged as warnings, and left out.
    """
    options = Options(
        task=task,
        recipe=os.fspath(recipe) if recipe else None,
        codebook=Path(codebook) if codebook else None,
        backbone=os.fspath(backbone) if backbone else None,
        finetune=finetune,
        epochs=epochs,
        cropped=cropped,
        crop=crop_option(crop),
        untrimmed=untrimmed,
        background=Path(background).absolute() if background else None,
        tolerance=tolerance,
        words=descriptions(
            (name, text)
            for name, texts in (words or {}).items()
            for text in ([texts] if isinstance(texts, str) else texts or [""])
        ),
    )
    source, destination = (Path(each) if each else None for each in (data, output))
    return learn(source, destination, options, Resources(jobs, scheduler, device), progress)


def learn(
    data: Path | None,
    destination: Path | None,
    options: Options,
    resources: Resources,
    progress: Progress | None,
) -> Model:
    if not (data or options.words):
        raise StreamerError("Name the clips to learn from, or describe the classes with --words")
    data = data and _reachable(data, resources)
    with tempfile.TemporaryDirectory(prefix="streamer-") as scratch:
        checkpoint = Path(f"{destination or Path(scratch, 'model')}.checkpoint")
        task = plan_training(replace(options, checkpoint=checkpoint))
        if destination:
            check_destination(destination, task.name)
        with open_job(resources, task.has_network, progress) as job:
            if labeller := task.without_labels(data, job):
                model = Model(labeller, crop=options.crop)
            else:
                assert data
                model = fit_model(data, task, job)
        if destination:
            model.save(destination)
        if options.finetune:
            checkpoint.unlink(missing_ok=True)
    return model


def evaluate(
    data: Path,
    model: Model | None,
    options: Options,
    alerts: Sequence[str],
    resources: Resources,
    progress: Progress,
) -> Evaluation:
    """Test a finished model, or without one cross-validate the recipe that the options name.

    For each of the labels in `alerts`, a default rule is tried too.
    """
    if alerts and options.finetune:
        raise StreamerError("--alert learns again inside each fold, which --finetune cannot afford")
    with tempfile.TemporaryDirectory(prefix="streamer-") as scratch:
        options = replace(options, checkpoint=Path(scratch, "checkpoint"))
        task = plan_test(model, options) if model else plan_training(options)
        data = _reachable(data, resources)
        with open_job(resources, task.has_network, progress) as job:
            if model:
                return examine(data, model, task, job, alerts)
            return cross_validate(data, task, job, alerts)


def _reachable(data: Path, resources: Resources) -> Path:
    """A cluster's workers do not share this process's current folder."""
    return data.absolute() if resources.scheduler else data
