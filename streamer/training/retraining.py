"""Training a model again on its folder of clips, in place, keeping the old one."""

import shutil
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from streamer.errors import StreamerError
from streamer.jobs.job import Job
from streamer.jobs.runtime import Runtime
from streamer.labels import label_key
from streamer.tasks.model import Model
from streamer.tasks.registry import task_named
from streamer.tasks.task import Options
from streamer.training.validation import fit_model
from streamer.userfiles import file_errors


class Retrained(NamedTuple):
    before: float | None
    after: float | None
    """Held-out accuracies, each on the clips that its model had."""
    kept: str


def retrain(path: Path, folder: Path, runtime: Runtime) -> Retrained:
    old = Model.load(path)
    task = task_named(old.task)(old.labeller.recipe, Options(crop=old.crop), old.labeller)
    new = fit_model(folder, task, Job(runtime=runtime))
    if lost := [name for name in old.classes if label_key(name) not in map(label_key, new.classes)]:
        raise StreamerError(
            f"{folder} has no clips of {', '.join(lost)}, which {path.name} would forget"
        )
    kept = path.with_stem(f"{path.stem}-{datetime.now():%Y%m%d-%H%M%S}")
    with file_errors(kept):
        shutil.copy2(path, kept)
    new.save(path)
    before, after = (model.held_out.accuracy if model.held_out else None for model in (old, new))
    return Retrained(before, after, kept.name)
