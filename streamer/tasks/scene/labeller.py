"""A trained scene model."""

import math
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import NamedTuple

import msgspec
import numpy as np

from streamer.analysis.channels import Codebook
from streamer.analysis.coder import HopSummaries, WindowCoder, regions_of, thumbnail_of
from streamer.analysis.context import Context
from streamer.analysis.finding import Finding
from streamer.analysis.labeller import Stream, VideoLabeller
from streamer.analysis.networks import blank_hop
from streamer.analysis.recipe import ChannelRecipe
from streamer.analysis.windows import FindingStream, Span
from streamer.arrays import Floats
from streamer.deep.network import SceneNetwork
from streamer.descriptors.layouts import layouts
from streamer.descriptors.regions import box_around, lasting_motion
from streamer.events.types import Box
from streamer.jobs.runtime import Runtime
from streamer.labels import UNKNOWN
from streamer.learn.instances import Opinion, RegionClassifier
from streamer.learn.linear import LinearClassifier
from streamer.learn.machines import KernelMachine
from streamer.learn.novelty import Novelty
from streamer.learn.places import Places
from streamer.video.hops import View

_STILL = 0.15
"""Footage of no more seconds than this shows no motion, and is judged as the still that it is."""
_TELLING = 0.5
"""A window gets a box if the winning class owes this share of its lead to what is in it."""
_LOOKS_IN_OTHER_LIGHT = 0.25
"""How much the regions' looks count in a window whose profile is unusual."""
_REGIONS_AT_TAUGHT_PLACES = 1 / 3
"""How much the regions count where the place itself tells the class."""
_LARGEST_BOX = 0.25
"""As a share of the picture."""
_FLAT, _DARK = 1.5, 40
"""In grey levels, the spread of a thumbnail that shows nothing, and the mean of a dark one."""


class Judgement(NamedTuple):
    scores: Floats
    reason: str | None
    """Why the window is unknown. It is None for a window that is named."""
    box: Box | None
    codes: list[Floats]
    """Each channel's code, followed by any logits of the moving regions."""


class Words(msgspec.Struct, frozen=True):
    """The descriptions of a model's classes, and what they say with no clip taught."""

    texts: dict[str, list[str]]
    classifier: LinearClassifier


class SceneLabeller(VideoLabeller, frozen=True, tag="scene"):
    recipe: ChannelRecipe
    classes: list[str]
    """Where footage of no class was taught, the classifier has one more output, for that."""
    codebooks: list[Codebook]
    classifier: LinearClassifier | KernelMachine
    novelty: Novelty
    network: SceneNetwork | None = None
    regions: list[RegionClassifier] = msgspec.field(default_factory=list)
    """None, or those of motion and of looks. Their summed logits end the code that `classifier` reads."""
    places: Places | None = None
    words: Words | None = None
    is_by_place: bool = False
    """Whether the whole picture told the classes apart only at its own places, and has no say elsewhere."""
    least_seconds: float = 0
    """A window that is shorter shows too little motion for the regions to have a say."""

    is_teachable = True

    def __post_init__(self) -> None:
        if len(self.codebooks) != len(self.recipe.channels):
            raise ValueError("the codebooks do not match the channels")
        if self.classifier.n_outputs - len(self.classes) not in {0, 1}:
            raise ValueError("the classifier does not match the classes")
        outputs = self.classifier.n_outputs
        if self.regions and not (
            self.recipe.moving and [len(each.bias) for each in self.regions] == [outputs] * 2
        ):
            raise ValueError("the classifier of regions does not match the model")

    @property
    def descriptions(self) -> dict[str, list[str]]:
        return self.words.texts if self.words else {}

    @cached_property
    def coder(self) -> WindowCoder:
        recipe = self.recipe if self._trusts_regions else self.recipe.only_coding()
        return WindowCoder(recipe, self.codebooks, self.network)

    @cached_property
    def _trusts_regions(self) -> bool:
        return any(each.trust for each in self.regions)

    @property
    def views(self) -> set[View]:
        return self.coder.recipe.views

    def judge(self, hops: list[HopSummaries], seconds: float) -> Judgement:
        """Judge the window that is made of these hops, and lasts so many seconds."""
        codes, profile = self.coder.encode(hops)
        count, box = len(self.classes), None
        is_usual = self.novelty.strangeness(profile[None]).item() <= self.recipe.tolerance
        regions = np.concatenate(regions_of(hops)) if self._trusts_regions else np.zeros(0)
        if self.regions:
            opinions, logits = self._of_regions(hops, regions, codes, is_usual, seconds)
            codes.append(logits)
        (probabilities,) = self.classifier.probabilities(np.concatenate(codes)[None])
        reason = None if is_usual else self._unfamiliarity(hops, profile, seconds)
        if not reason and probabilities.argmax() >= count:
            reason = "matches no description" if self.words else "taught as unknown"
        if self.regions and opinions and not reason:
            box = _telling_box(regions, opinions, probabilities)
        return Judgement(probabilities[:count], reason, box, codes)

    def _of_regions(
        self,
        hops: list[HopSummaries],
        regions: Floats,
        codes: list[Floats],
        is_usual: bool,
        seconds: float,
    ) -> tuple[list[Opinion], Floats]:
        """Give what the regions' classifiers say, and the logits to add to the whole picture's."""
        logits, say = np.zeros(self.classifier.n_outputs, np.float32), 1.0
        if seconds < self.least_seconds:
            return [], logits
        if self.is_by_place and self._is_at_taught_place(thumbnail_of(hops)):
            say = _REGIONS_AT_TAUGHT_PLACES
        elif self.is_by_place and isinstance(self.classifier, LinearClassifier):
            logits -= self.classifier.logits(np.concatenate([*codes, logits]))
        says = say, say * (1 if is_usual else _LOOKS_IN_OTHER_LIGHT)
        opinions = [
            each.judge(lasting_motion(regions_of(hops)) if each.is_lasting else regions, own)
            for each, own in zip(self.regions, says, strict=True)
            if each.trust
        ]
        return opinions, sum((each.logits for each in opinions), logits)

    def _is_at_taught_place(self, picture: Floats | None) -> bool:
        if picture is None or self.places is None:
            return False
        return bool(self.places.strangeness(layouts(picture[None])).item() <= self.recipe.tolerance)

    def _unfamiliarity(
        self, hops: list[HopSummaries], profile: Floats, seconds: float
    ) -> str | None:
        """Say why a window with an unusual profile is unknown, or give None if it is not."""
        if self._is_only_brief(profile, seconds):
            return None
        if (picture := thumbnail_of(hops)) is None:
            return "another place"
        if picture.std() < _FLAT:
            return "no picture"
        if self._is_at_taught_place(picture):
            return None
        return "too dark" if picture.mean() < _DARK else "another place"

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
        return bool(strangeness <= math.sqrt(np.mean(fit)) * self.recipe.tolerance)

    def stream(self, context: Context) -> Stream:
        return FindingStream(self.coder.windows(context), self._findings)

    def warm_up(self, runtime: Runtime) -> None:
        stream = self.stream(Context(runtime))
        list(stream.push(blank_hop(self.recipe.hop, self.views, self.network)))
        list(stream.flush())

    def _findings(self, window: Span[HopSummaries]) -> Iterator[Finding]:
        scores, reason, box, codes = self.judge(window.parts, window.seconds)
        label = UNKNOWN if reason else self.classes[scores.argmax()]
        code = np.concatenate(codes)
        yield Finding(*window[:3], label, scores, box=box, reason=reason, code=code)


def _telling_box(regions: Floats, opinions: list[Opinion], probabilities: Floats) -> Box | None:
    """Give the part of the picture that decided a window, or None if no one part did."""
    second, best = np.argsort(probabilities)[-2:].tolist()
    shares = reduce(np.add, [each.trust * each.shares[:, best] for each in opinions])
    if not shares.any():
        return None
    box, inside = box_around(regions, shares)
    if box[2] * box[3] > _LARGEST_BOX:
        return None
    lead = math.log(probabilities[best] / max(probabilities[second], 1e-30))
    return box if sum(each.owed_to(inside, best) for each in opinions) > _TELLING * lead else None
