"""A trained scene model."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from streamer.analysis.channels import Codebook
from streamer.analysis.coder import HopSummaries, WindowCoder
from streamer.analysis.context import Context
from streamer.analysis.finding import Finding
from streamer.analysis.labeller import Stream, VideoLabeller
from streamer.analysis.networks import blank_hop
from streamer.analysis.recipe import ChannelRecipe
from streamer.analysis.windows import FindingStream, Span
from streamer.arrays import Floats, Mask
from streamer.deep.network import KspdNetwork
from streamer.jobs.runtime import Runtime
from streamer.labels import UNKNOWN
from streamer.learn.linear import LinearClassifier
from streamer.learn.machines import KernelMachine
from streamer.learn.novelty import Novelty

_STILL = 0.15
"""Footage of no more seconds than this shows no motion, and is judged as the still that it is."""


class SceneLabeller(VideoLabeller, frozen=True, tag="scene"):
    recipe: ChannelRecipe
    classes: list[str]
    """Where footage of no class was taught, the classifier has one more output, for that."""
    codebooks: list[Codebook]
    classifier: LinearClassifier | KernelMachine
    novelty: Novelty
    network: KspdNetwork | None = None

    is_teachable = True

    def __post_init__(self) -> None:
        if len(self.codebooks) != len(self.recipe.channels):
            raise ValueError("the codebooks do not match the channels")
        if self.classifier.n_outputs - len(self.classes) not in {0, 1}:
            raise ValueError("the classifier does not match the classes")

    @cached_property
    def coder(self) -> WindowCoder:
        return WindowCoder(self.recipe, self.codebooks, self.network)

    def judge(
        self, codes: Floats, profiles: Floats, seconds: Sequence[float]
    ) -> tuple[Floats, Mask]:
        """For each row of codes, give the score of each class, and whether it is of any class."""
        probabilities, count = self.classifier.probabilities(codes), len(self.classes)
        familiar = self.novelty.strangeness(profiles) <= 1
        for row in np.flatnonzero(~familiar).tolist():
            familiar[row] = self._is_only_brief(profiles[row], seconds[row])
        return probabilities[:, :count], familiar & (probabilities.argmax(axis=1) < count)

    def _is_only_brief(self, profile: Floats, seconds: float) -> bool:
        """Whether a clip is familiar but for cubes longer than it, which were filled by mirroring."""
        channels = self.coder.profiled
        fit = [
            each.spec.descriptor.length - 1 <= seconds * self.recipe.view(each.spec).rate
            for each in channels
        ]
        if seconds <= _STILL or all(fit) or not any(fit):
            return False
        kept = np.repeat(fit, [each.profile_length for each in channels])
        strangeness = self.novelty.of_entries(kept).strangeness(profile[None, kept]).item()
        return bool(strangeness <= math.sqrt(np.mean(fit)))

    def stream(self, context: Context) -> Stream:
        return FindingStream(self.coder.windows(context), self._findings)

    def warm_up(self, runtime: Runtime) -> None:
        stream = self.stream(Context(runtime))
        list(stream.push(blank_hop(self.recipe.hop, self.recipe.views, self.network)))
        list(stream.flush())

    def _findings(self, window: Span[HopSummaries]) -> Iterator[Finding]:
        parts, profile = self.coder.encode(window.parts)
        code = np.concatenate(parts)
        (scores,), (known,) = self.judge(code[None], profile[None], [window.seconds])
        label = self.classes[scores.argmax()] if known else UNKNOWN
        yield Finding(window.start, window.end, window.arrived, label, scores, code=code)
