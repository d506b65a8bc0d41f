"""A trained model and its file."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self, TypeAlias

import msgspec

from streamer.analysis.analyzer import analyze_file
from streamer.container import fingerprint, read_archive, write_archive
from streamer.errors import StreamerError
from streamer.events.types import Event, Numbering
from streamer.learn.report import Report
from streamer.tasks.action.labeller import ActionLabeller
from streamer.tasks.face.labeller import FaceLabeller
from streamer.tasks.pose.labeller import PoseLabeller
from streamer.tasks.scene.labeller import SceneLabeller
from streamer.userfiles import file_errors, replacing, shipped

VideoLabeller: TypeAlias = SceneLabeller | FaceLabeller | PoseLabeller
Labeller: TypeAlias = VideoLabeller | ActionLabeller

FORMAT = "streamer model"
VERSION = 1


class _Manifest(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    fingerprint: str
    descriptor_versions: tuple[int, ...]
    held_out: Report | None
    labeller: Labeller


class Model:
    """What `streamer train` learned, ready to label footage."""

    def __init__(
        self, labeller: Labeller, held_out: Report | None = None, name: str = "model"
    ) -> None:
        self.labeller, self.name = labeller, name
        self.path: Path | None = None
        self.held_out = held_out
        """How the recipe did on items that it was not trained on."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """From a file, or by the name of a shipped model. Raises StreamerError if it is neither."""
        path = Path(path)
        if (
            not path.is_file()
            and (ours := shipped("models") / f"{path.name}.model").exists()
            and len(path.parts) == 1
        ):
            path = ours
        with file_errors(path), path.open("rb") as file:
            return cls.read(file, path)

    @classmethod
    def read(cls, file: BinaryIO, path: Path) -> Self:
        manifest = read_archive(file, path, _Manifest, FORMAT, VERSION)
        if manifest.descriptor_versions != manifest.labeller.descriptor_versions:
            raise StreamerError(f"{path}: made with the descriptors of a newer streamer; upgrade")
        model = cls(manifest.labeller, manifest.held_out, path.stem)
        model.fingerprint, model.path = manifest.fingerprint, path
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Atomic: the file is the old model or the new one, never a part of either."""
        with replacing(Path(path)) as file:
            self.write(file)
        self.name = Path(path).stem

    def write(self, file: BinaryIO) -> None:
        manifest = _Manifest(
            fingerprint=self.fingerprint,
            descriptor_versions=self.labeller.descriptor_versions,
            held_out=self.held_out,
            labeller=self.labeller,
        )
        write_archive(file, manifest)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.labeller)

    @property
    def id(self) -> str:
        """How events name the model, such as `traffic@3fa2c1`."""
        return f"{self.name}@{self.fingerprint[:6]}"

    @property
    def task(self) -> str:
        return str(self.labeller.__struct_config__.tag)

    @property
    def classes(self) -> list[str]:
        return self.labeller.classes

    @property
    def video_labeller(self) -> VideoLabeller:
        if isinstance(self.labeller, ActionLabeller):
            raise StreamerError(f"{self.name}: an action model labels skeleton files, not video")
        return self.labeller

    def score(self, path: str | os.PathLike[str]) -> Iterator[Event]:
        """A Window for each window of a video, still or skeleton, and a Status for any damage in it.

        Raises InputError if there is no video to be had from the file.
        """
        events = analyze_file([self], os.fspath(path), Path(path))
        return map(Numbering().stamp, events)
