"""A trained action model."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from streamer.analysis.finding import Finding
from streamer.analysis.labeller import FileLabeller
from streamer.analysis.recipe import Recipe, is_whole
from streamer.arrays import Floats, batched
from streamer.descriptors.joints import JointFeature, joint_sample
from streamer.descriptors.representations import AnyRepresentation, Covariance
from streamer.errors import InputError
from streamer.labels import UNKNOWN
from streamer.learn.linear import LinearClassifier
from streamer.learn.machines import ClassifierSpec, KernelMachine, SvmSpec
from streamer.video.skeletons import SUFFIXES, read_skeleton


class JointChannel(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    features: Annotated[tuple[JointFeature, ...], msgspec.Meta(min_length=1, max_length=6)]
    smoothing: Annotated[float, msgspec.Meta(ge=0, le=100)] = 1.0
    representation: AnyRepresentation = Covariance()
    ridge: Annotated[float, msgspec.Meta(ge=1e-8, le=1e6)] | None = None
    """Left out, it is chosen by cross-validation."""
    weight: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 1.0

    def codes(self, window: Floats, ridges: Sequence[float]) -> Floats:
        """The log-Euclidean coordinates of the window's matrix, at each ridge."""
        sample = joint_sample(window, self.features, self.smoothing)
        return self.representation.logarithms(sample, ridges)


class ActionRecipe(Recipe, frozen=True, kw_only=True):
    task: Literal["action"] = "action"
    rate: Annotated[float, msgspec.Meta(gt=0, le=1000)] = 15.0
    """Frames per second. A file without times is taken to have this rate."""
    channels: Annotated[tuple[JointChannel, ...], msgspec.Meta(min_length=1, max_length=32)]
    classifier: ClassifierSpec = SvmSpec()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_whole(self.hop * self.rate):
            raise ValueError("a hop must be a whole number of frames")
        if getattr(self.classifier, "kernel", None) == "stein":
            raise ValueError(
                "the action task compares log-Euclidean codes: use the rbf or linear kernel"
            )

    def spans(self, frames: int) -> Iterator[slice]:
        """Give the frames of each window. The last window is shorter if the sequence runs out."""
        hop, window = round(self.hop * self.rate), round(self.window * self.rate)
        return (
            slice(start, min(start + window, frames))
            for start in range(0, max(frames - window, 0) + hop, hop)
        )


class ActionLabeller(FileLabeller, frozen=True, tag="action"):
    recipe: ActionRecipe
    classes: list[str]
    joints: int
    ridges: list[float]
    classifier: LinearClassifier | KernelMachine

    suffixes = SUFFIXES

    def judge(self, codes: Iterable[Floats]) -> Iterator[tuple[Floats, bool]]:
        """Give the scores of each window's code, and whether it is of any class."""
        for batch in batched(codes, 256):  # an SVM can hold half a gigabyte of exemplars
            for scores in self.classifier.probabilities(np.stack(batch)):
                yield scores[: len(self.classes)], bool(scores.argmax() < len(self.classes))

    def _code(self, window: Floats) -> Floats:
        pairs = zip(self.recipe.channels, self.ridges, strict=True)
        return np.concatenate([channel.codes(window, [ridge])[0] for channel, ridge in pairs])

    def read(self, path: Path) -> Floats:
        sequence = read_skeleton(path, self.recipe.rate)
        if sequence.shape[1] != self.joints:
            raise InputError(
                f"{path}: has {sequence.shape[1]} joints, and the model was taught {self.joints}"
            )
        return sequence

    def findings(self, path: Path) -> Iterator[Finding]:
        sequence, rate = self.read(path), self.recipe.rate
        spans = list(self.recipe.spans(len(sequence)))
        codes, kept = tee(self._code(sequence[span]) for span in spans)
        for span, code, (scores, known) in zip(spans, kept, self.judge(codes), strict=True):
            label = self.classes[scores.argmax()] if known else UNKNOWN
            start, end = round(span.start / rate, 3), round(span.stop / rate, 3)
            yield Finding(start, end, None, label, scores, code=code)
