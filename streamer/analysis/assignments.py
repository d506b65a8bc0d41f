"""Which model looks at which part of a source's picture."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from streamer.analysis.labeller import FileLabeller, Labeller, VideoLabeller
from streamer.errors import StreamerError
from streamer.events.types import Box
from streamer.video.hops import Crop, Needs, View


class Assignment(NamedTuple):
    """One model at work on one zone, or on a picture that has no zones."""

    name: str
    fingerprint: str
    labeller: Labeller
    zone: str | None = None
    crop: Crop | None = None
    keeps_codes: bool = False
    """Whether its windows are to carry their codes."""
    is_thrifty: bool = False
    """Whether its network may see a small change one frame late."""

    @property
    def model(self) -> str:
        """How events name the model, such as `traffic@3fa2c1`."""
        return f"{self.name}@{self.fingerprint[:6]}"

    @property
    def video_labeller(self) -> VideoLabeller:
        if not isinstance(self.labeller, VideoLabeller):
            kinds = ", ".join(sorted(self.labeller.suffixes))
            raise StreamerError(f"{self.name}: this model labels {kinds} files, not video")
        return self.labeller

    @property
    def views(self) -> set[View]:
        return {view.of_part(self.crop) for view in self.video_labeller.views}

    def in_frame(self, box: Box) -> Box:
        """Turn fractions of the crop into fractions of the whole frame."""
        (left, top, across, down), (x, y, width, height) = self.crop or (0, 0, 1, 1), box
        placed = left + x * across, top + y * down, width * across, height * down
        return tuple(round(float(each), 4) for each in placed)  # type: ignore[return-value]


def needs_of(assignments: Iterable[Assignment]) -> Needs:
    needs: Needs = {}
    for each in assignments:
        needs.setdefault(each.labeller.recipe.hop, set()).update(each.views)
    return needs


def file_readers(assignments: Sequence[Assignment], path: Path) -> list[Assignment]:
    """The models that read this file themselves. If there are none, the file is taken for video."""
    readers = [each for each in assignments if isinstance(each.labeller, FileLabeller)]
    if len(readers) == len(assignments):
        return readers
    return [each for each in readers if path.suffix.lower() in each.labeller.suffixes]


def video_readers(assignments: Sequence[Assignment]) -> list[Assignment]:
    return [each for each in assignments if isinstance(each.labeller, VideoLabeller)]
