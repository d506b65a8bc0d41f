"""A gallery of people."""

from functools import cached_property, partial
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np

from streamer.analysis.tracks import (
    Person,
    Reading,
    Sighting,
    TrackLabeller,
    TrackReader,
    TrackRecipe,
)
from streamer.arrays import Floats, Pixels
from streamer.container import load_container
from streamer.errors import StreamerError
from streamer.faces import crops
from streamer.faces.evidence import MEMORY, TrackEvidence
from streamer.faces.recognition import Recogniser
from streamer.faces.signatures import Embedding, Patterns, Signature
from streamer.learn.novelty import far_apart
from streamer.userfiles import shipped

MOST_PEOPLE, MOST_TEMPLATES = 500, 20


class FaceRecipe(TrackRecipe, frozen=True, kw_only=True):
    task: Literal["face"] = "face"


class CohortFile(msgspec.Struct, kw_only=True):
    format: str = "streamer cohort"
    version: int = 1
    patterns: Patterns


def shipped_patterns() -> Patterns:
    path = shipped("models") / "faces.cohort"
    return load_container(path, CohortFile, "streamer cohort", newest=1).patterns


def signature_of(embedding: Path | None) -> Signature:
    return Embedding.load(embedding) if embedding else shipped_patterns()


def face_crop(signature: Signature, sighting: Sighting) -> tuple[Pixels, str | None]:
    """Give the crop that the signature reads, and any reason not to trust it."""
    crop = crops.aligned(sighting.picture, sighting.face)
    flaw = crops.flaw(crop, sighting.face)
    if signature.margin:
        crop = crops.aligned(sighting.picture, sighting.face, signature.side, signature.margin)
    return crop, flaw


class FaceLabeller(TrackLabeller, frozen=True, tag="face"):
    """Everything else is fitted from the templates, so removing a person leaves no trace."""

    recipe: FaceRecipe
    signature: Signature
    templates: dict[str, Floats]
    recogniser: Recogniser
    cropped: bool = False
    """It was taught from ready-made crops, so `evaluate` expects those."""

    strict_threshold = 0.0  # a name is given only on strict evidence

    def __post_init__(self) -> None:
        people, limits = len(self.templates), self.recogniser.own_limits
        if len(self.recogniser.weights) != people or (limits is not None and len(limits) != people):
            raise ValueError("the recogniser does not match the people")

    @classmethod
    def fit(
        cls,
        recipe: FaceRecipe,
        signature: Signature,
        templates: dict[str, Floats],
        cropped: bool = False,
    ) -> Self:
        if len(templates) > MOST_PEOPLE:
            raise StreamerError(f"A gallery holds at most {MOST_PEOPLE} people")
        kept = {name: varied(templates[name]) for name in sorted(templates)}
        return cls(recipe, signature, kept, Recogniser.fit(signature, list(kept.values())), cropped)

    def with_templates(self, templates: dict[str, Floats]) -> Self:
        return self.fit(self.recipe, self.signature, templates, self.cropped)

    @property
    def classes(self) -> list[str]:
        return list(self.templates)

    @property
    def history(self) -> float:
        return super().history + MEMORY

    @cached_property
    def _recogniser(self) -> Recogniser:
        """An early gallery keeps its scores, and gets the limits on names from its templates."""
        if self.recogniser.own_limits is not None:
            return self.recogniser
        fitted = Recogniser.fit(self.signature, list(self.templates.values()))
        return msgspec.structs.replace(self.recogniser, own_limits=fitted.own_limits)

    def observe(self, sighting: Sighting) -> Floats | str:
        crop, flaw = face_crop(self.signature, sighting)
        return flaw or self.describe(crop)

    def describe(self, crop: Pixels) -> Floats:
        return self.signature.template(crop)

    def judge(self, people: list[list[Floats]]) -> list[tuple[Floats, bool]]:
        is_glimpse = np.array([len(templates) <= 2 for templates in people])
        return self._recogniser.judge(self._codes(people), is_glimpse)

    def reader(self) -> TrackReader:
        return partial(self._read, TrackEvidence(self._recogniser))

    def _read(
        self, evidence: TrackEvidence, people: list[Person[Floats]], end: float
    ) -> list[Reading]:
        outputs = self._recogniser.outputs(self._codes([person.kept for person in people]))
        return [
            Reading(scores, evidence.doubt(person.track, end, row))
            for person, row, scores in zip(
                people, outputs, self._recogniser.scores(outputs), strict=True
            )
        ]

    def _codes(self, people: list[list[Floats]]) -> Floats:
        return self.signature.codes(list(map(np.stack, people)))


def varied(templates: Floats, most: int = MOST_TEMPLATES) -> Floats:
    """Choose at most so many distinct templates, as unlike each other as can be."""
    templates = np.stack(list({each.tobytes(): each for each in templates}.values()))
    rows = templates.reshape(len(templates), -1).astype(np.float32)
    return templates[far_apart(rows - rows.mean(axis=0), most)]
