"""The face task: which of a gallery's people each tracked face is."""

from pathlib import Path
from typing import ClassVar, Literal, Self

import msgspec
import numpy as np

from streamer.analysis.context import HopMemo
from streamer.analysis.tracks import FaceTiming, Sighting, TrackStream, TrackWindows
from streamer.arrays import Floats, Pixels
from streamer.container import read_archive
from streamer.descriptors import face_patterns
from streamer.errors import StreamerError
from streamer.faces import crops
from streamer.faces.recognition import Recogniser
from streamer.faces.signatures import Embedding, Patterns, Signature
from streamer.learn.novelty import far_apart
from streamer.userfiles import file_errors, shipped

MOST_PEOPLE, MOST_TEMPLATES = 500, 20


class FaceRecipe(FaceTiming, frozen=True, kw_only=True):
    task: Literal["face"] = "face"


class CohortFile(msgspec.Struct, kw_only=True):
    format: str = "streamer cohort"
    version: int = 1
    patterns: Patterns


def shipped_patterns() -> Patterns:
    with file_errors(path := shipped("models") / "faces.cohort"), path.open("rb") as file:
        return read_archive(file, path, CohortFile, "streamer cohort", newest=1).patterns


def signature_of(embedding: Path | None) -> Signature:
    return Embedding.load(embedding) if embedding else shipped_patterns()


def face_crop(signature: Signature, sighting: Sighting) -> tuple[Pixels, str | None]:
    """The crop that the signature reads, and any reason not to trust it."""
    crop = crops.aligned(sighting.picture, sighting.face)
    flaw = crops.flaw(crop, sighting.face)
    if signature.margin:
        crop = crops.aligned(sighting.picture, sighting.face, signature.side, signature.margin)
    return crop, flaw


class FaceLabeller(msgspec.Struct, frozen=True, tag="face", tag_field="task"):
    """A gallery. All but the templates follows from them, so removing a person leaves no trace."""

    recipe: FaceRecipe
    signature: Signature
    templates: dict[str, Floats]
    recogniser: Recogniser
    cropped: bool = False
    """It was taught from ready-made crops, so `evaluate` expects those."""

    network = None
    descriptor_versions: ClassVar[tuple[int, ...]] = (face_patterns.VERSION,)

    def __post_init__(self) -> None:
        if len(self.recogniser.weights) != len(self.templates):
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

    def describe(self, sighting: Sighting) -> Floats | None:
        crop, flaw = face_crop(self.signature, sighting)
        return None if flaw else self.signature.template(crop)

    def judge(self, people: list[list[Floats]]) -> list[tuple[Floats, bool]]:
        """From some templates of each."""
        return self.recogniser.judge(self.signature.codes(list(map(np.stack, people))))

    def stream(self, memo: HopMemo) -> TrackStream[Floats]:
        return TrackStream(TrackWindows(self.recipe, memo, self.describe), self.classes, self.judge)

    def warm_up(self) -> None:
        blank = np.zeros((crops.SIDE, crops.SIDE, 3), np.uint8)
        self.judge([[self.signature.template(blank)]])


def varied(templates: Floats, most: int = MOST_TEMPLATES) -> Floats:
    """As unlike each other as can be, and none twice."""
    templates = np.stack(list({each.tobytes(): each for each in templates}.values()))
    rows = templates.reshape(len(templates), -1).astype(np.float32)
    return templates[far_apart(rows - rows.mean(axis=0), most)]
