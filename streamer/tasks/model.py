"""A trained model and its file."""

import math
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Generic, NamedTuple, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from streamer.analysis.analyzer import Analyzer, analyze_file
from streamer.analysis.assignments import Assignment
from streamer.analysis.labeller import Labeller
from streamer.analysis.pushing import FrameStream
from streamer.container import Container, fingerprint, write_container
from streamer.errors import NewerError, StreamerError
from streamer.events.types import Event, Numbering
from streamer.jobs.runtime import Runtime
from streamer.learn.report import Report
from streamer.tasks.registry import find_task
from streamer.userfiles import file_errors, replacing, shipped
from streamer.video.hops import Crop

FORMAT = "streamer model"
VERSION = 3
"""Earlier versions are the same, but for keys that now have defaults."""

L = TypeVar("L")


class Threshold(msgspec.Struct, frozen=True):
    """The score that an alert of one class needs by default."""

    above: float
    calm_seconds: float
    """How much held-out footage of other classes it was learned from."""


class _Manifest(msgspec.Struct, Generic[L], kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    fingerprint: str
    crop: Crop | None = None
    held_out: Report | None
    thresholds: dict[str, Threshold] = {}
    labeller: L


class _Tagged(msgspec.Struct):
    task: str


class Model:
    """What `train` learned, ready to label footage."""

    def __init__(
        self,
        labeller: Labeller,
        held_out: Report | None = None,
        crop: Crop | None = None,
        name: str = "model",
    ) -> None:
        self.labeller, self.name = labeller, name
        self.held_out = held_out
        """How the recipe did on items that it was not trained on."""
        self.crop = crop
        """The part of the picture that it was trained on, and looks at unless it is told otherwise."""
        self.thresholds: dict[str, Threshold] = {}
        self.path: Path | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a model file, or a built-in model such as `pose`. Raises StreamerError for neither."""
        path = Path(path)
        if len(path.parts) == 1 and not path.is_file():
            if (ours := shipped("models") / f"{path.name}.model").exists():
                path = ours
            elif (task := find_task(path.name)) and (labeller := task.untrained()):
                return cls(labeller, name=path.name)
        with file_errors(path), path.open("rb") as file:
            return cls.read(file, path)

    @classmethod
    def read(cls, file: BinaryIO, path: Path) -> Self:
        container = Container(file, path, FORMAT, VERSION)
        if (task := find_task(name := _task_in(container))) is None:
            raise NewerError(f"{path}: its task, {name}, needs a newer streamer or another package")
        shape: Any = _Manifest
        manifest = container.read(shape[task.labeller_type])
        model = cls(manifest.labeller, manifest.held_out, manifest.crop, path.stem)
        model.fingerprint, model.path = manifest.fingerprint, path
        model.thresholds = manifest.thresholds
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. The file is the old model or the new one, and never a part of either."""
        with replacing(Path(path)) as file:
            self.write(file)
        self.name = Path(path).stem

    def write(self, file: BinaryIO) -> None:
        manifest = _Manifest(
            fingerprint=self.fingerprint,
            crop=self.crop,
            held_out=self.held_out,
            thresholds=self.thresholds,
            labeller=self.labeller,
        )
        write_container(file, manifest)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint((self.labeller, self.crop))

    @property
    def id(self) -> str:
        """How events name the model, such as `traffic@3fa2c1`."""
        return self.assigned().model

    @property
    def task(self) -> str:
        return self.labeller.task

    @property
    def classes(self) -> list[str]:
        return self.labeller.classes

    def assigned(self, zone: str | None = None, crop: Crop | None = None) -> Assignment:
        """Put the model to work on a part of the picture, by default the one that it was trained on."""
        return Assignment(self.name, self.fingerprint, self.labeller, zone, crop or self.crop)

    def score(
        self,
        source: str | os.PathLike[str] | Iterable[ArrayLike],
        rate: float | None = None,
        *,
        codes: bool = False,
        device: str | None = None,
    ) -> Iterator[Event]:
        """Label a file, or any iterable of RGB uint8 frames that come `rate` to the second.

        It yields a Window for each window, and a Status for any damage in a file. With `codes`,
        each Window also has the vector that it was judged by, as `code`. A file that cannot be
        read raises InputError.
        """
        if isinstance(source, str | os.PathLike):
            if rate is not None:
                raise ValueError("rate is for frames; a file has its own times")
            assignments = [self.assigned()._replace(keeps_codes=codes)]
            name = os.fspath(source)
            events = analyze_file(assignments, Path(name), name, Runtime.of_user(device))
            return map(Numbering().stamp, events)
        if rate is None or not 0 < rate < math.inf:
            raise ValueError(f"rate must be the number of frames in a second, not {rate}")
        # A generator may fill one buffer again and again, which a list or an array cannot.
        copies = not isinstance(source, list | tuple | np.ndarray)
        stream = FrameStream(self._analyzer("frames", codes, device), 1 / rate, copies)
        return _scored(stream, source, rate)

    def stream(
        self, source: str = "frames", *, codes: bool = False, device: str | None = None
    ) -> FrameStream:
        """Open a stream into which the caller's own loop pushes frames. `source` names it in events."""
        return FrameStream(self._analyzer(source, codes, device))

    def _analyzer(self, source: str, codes: bool, device: str | None) -> Analyzer:
        assignment = self.assigned()._replace(keeps_codes=codes)
        return Analyzer([assignment], source, Runtime.of_user(device))


class Part(NamedTuple):
    """A model, and the part of the picture that it is given."""

    model: Model
    zone: str | None
    crop: Crop | None

    @property
    def assignment(self) -> Assignment:
        return self.model.assigned(self.zone, self.crop)


def _scored(stream: FrameStream, frames: Iterable[ArrayLike], rate: float) -> Iterator[Event]:
    for number, frame in enumerate(frames):
        yield from stream.push(frame, number / rate)
    yield from stream.flush()


def _task_in(container: Container) -> str:
    return container.read(_Manifest[_Tagged]).labeller.task


def check_destination(path: Path, task: str) -> None:
    """Refuse, before any long work, a path that cannot be written or that holds something else."""
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise StreamerError(f"{path}: its folder does not exist, or cannot be written to")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    try:
        with file_errors(path), path.open("rb") as file:
            held = _task_in(Container(file, path, FORMAT, VERSION))
    except StreamerError as error:
        raise StreamerError(f"{error}, so it will not be replaced") from None
    if held != task:
        raise StreamerError(
            f"{path}: holds a {held} model, so it will not be replaced by a {task} model"
        )
