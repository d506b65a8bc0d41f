"""The scene task: one label for each window of the whole picture."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import TypeAlias

import msgspec
import numpy as np

from streamer.analysis.channels import Channel, Codebook, Summary
from streamer.analysis.context import HopMemo
from streamer.analysis.finding import Finding
from streamer.analysis.points import HopPoints, blank_hop, point_windows
from streamer.analysis.recipe import Recipe
from streamer.analysis.windows import Span
from streamer.arrays import Floats, Mask
from streamer.deep.network import Network
from streamer.descriptors.sequences import DeepFeatures
from streamer.labels import UNKNOWN
from streamer.learn.linear import LinearClassifier
from streamer.learn.machines import KernelMachine
from streamer.learn.novelty import Novelty
from streamer.video.hops import Hop

HopSummaries: TypeAlias = list[Summary | None]

_STILL = 0.15
"""Footage of no more seconds than this shows no motion, and is judged as the still that it is."""


class Encoder:
    """All the channels of a recipe, fitted: hops of points in, the codes of windows out."""

    def __init__(self, channels: list[Channel]) -> None:
        self.channels = channels
        # Cubes vary within one picture, which gives their profiles a unit that whole frames lack.
        cubes = [each for each in channels if not isinstance(each.spec.descriptor, DeepFeatures)]
        self.profiled = cubes or channels

    def summarise(self, points: HopPoints) -> HopSummaries:
        pairs = zip(self.channels, points, strict=True)
        return [None if each is None else channel.summarise(each) for channel, each in pairs]

    def encode(self, hops: list[HopSummaries]) -> tuple[list[Floats], Floats]:
        """Each channel's code for the window made of these hops, and the window's profile."""
        totals = [reduce(Summary.plus, filter(None, each)) for each in zip(*hops, strict=True)]
        pairs = list(zip(self.channels, totals, strict=True))
        parts = [channel.profile(total) for channel, total in pairs if channel in self.profiled]
        codes = [channel.code(total) for channel, total in pairs]
        return codes, np.concatenate(parts) / math.sqrt(len(parts))


class SceneLabeller(msgspec.Struct, frozen=True, dict=True, tag="scene", tag_field="task"):
    """All that training learns."""

    recipe: Recipe
    classes: list[str]
    """Where footage of no class was taught, the classifier has one more output, for that."""
    codebooks: list[Codebook]
    classifier: LinearClassifier | KernelMachine
    novelty: Novelty
    network: Network | None = None

    def __post_init__(self) -> None:
        if len(self.codebooks) != len(self.recipe.channels):
            raise ValueError("the codebooks do not match the channels")
        if self.classifier.n_outputs - len(self.classes) not in {0, 1}:
            raise ValueError("the classifier does not match the classes")

    @cached_property
    def encoder(self) -> Encoder:
        pairs = zip(self.recipe.channels, self.codebooks, strict=True)
        return Encoder([Channel(spec, codebook) for spec, codebook in pairs])

    def judge(
        self, codes: Floats, profiles: Floats, seconds: Sequence[float]
    ) -> tuple[Floats, Mask]:
        """For rows of encoded windows: the score of each class, and whether it is of any of them."""
        probabilities, count = self.classifier.probabilities(codes), len(self.classes)
        familiar = self.novelty.strangeness(profiles) <= 1
        for row in np.flatnonzero(~familiar).tolist():
            familiar[row] = self._is_only_brief(profiles[row], seconds[row])
        return probabilities[:, :count], familiar & (probabilities.argmax(axis=1) < count)

    def _is_only_brief(self, profile: Floats, seconds: float) -> bool:
        """Whether a clip is familiar but for cubes longer than it, which were filled by mirroring."""
        channels = self.encoder.profiled
        fit = [
            each.spec.descriptor.length - 1 <= seconds * self.recipe.view(each.spec).rate
            for each in channels
        ]
        if seconds <= _STILL or all(fit) or not any(fit):
            return False
        kept = np.repeat(fit, [each.profile_length for each in channels])
        strangeness = self.novelty.of_entries(kept).strangeness(profile[None, kept]).item()
        return bool(strangeness <= math.sqrt(np.mean(fit)))

    @property
    def descriptor_versions(self) -> tuple[int, ...]:
        return tuple(channel.descriptor.version for channel in self.recipe.channels)

    def stream(self, memo: HopMemo) -> "SceneStream":
        return SceneStream(self, memo)

    def warm_up(self) -> None:
        stream = self.stream(HopMemo())
        list(stream.push(blank_hop(self.recipe, self.network)))
        list(stream.flush())


class SceneStream:
    """Labels the windows of one source."""

    def __init__(self, labeller: SceneLabeller, memo: HopMemo) -> None:
        self._labeller = labeller
        self.windows = point_windows(
            labeller.recipe, labeller.network, labeller.encoder.summarise, memo
        )

    def push(self, hop: Hop) -> Iterator[Finding]:
        return map(self._finding, self.windows.push(hop))

    def flush(self) -> Iterator[Finding]:
        return map(self._finding, self.windows.flush())

    def _finding(self, window: Span[HopSummaries]) -> Finding:
        codes, profile = self._labeller.encoder.encode(window.parts)
        (scores,), (known,) = self._labeller.judge(
            np.concatenate(codes)[None], profile[None], [window.seconds]
        )
        label = self._labeller.classes[scores.argmax()] if known else UNKNOWN
        return Finding(window.start, window.end, window.arrived, label, scores)
