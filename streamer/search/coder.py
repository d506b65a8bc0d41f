"""Short codes of windows, for finding similar moments. Nothing here needs labels."""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace

from streamer.analysis.analyzer import CodedWindow
from streamer.analysis.assignments import Assignment
from streamer.analysis.channels import Codebook
from streamer.analysis.coder import HopSummaries, WindowCoder
from streamer.analysis.context import Context
from streamer.analysis.finding import Finding
from streamer.analysis.labeller import Stream, VideoLabeller
from streamer.analysis.recipe import ChannelRecipe
from streamer.analysis.windows import FindingStream, Span
from streamer.arrays import Floats
from streamer.coding.vlad import unit
from streamer.deep.network import SceneNetwork
from streamer.events.types import Event
from streamer.labels import UNKNOWN
from streamer.learn.ridge import LEAST_VARIANCE
from streamer.search.store import CODE_LENGTH, Vocabulary, window_record
from streamer.threads import one_blas_thread

_BATCH = 64


class IndexCoder(VideoLabeller, frozen=True, tag="index"):
    """Reduces a recipe's codes to their principal components among some of the archive's windows.

    It runs beside the models as a labeller with no classes, and so shares their work.
    """

    recipe: ChannelRecipe
    codebooks: list[Codebook]
    network: SceneNetwork | None
    centre: Floats
    axes: Floats
    """Shape (CODE_LENGTH, code length), in half precision. An index for words has no rows here."""

    @classmethod
    def for_words(cls, recipe: ChannelRecipe, network: SceneNetwork) -> Self:
        """Keep the network's vectors whole: what people ask for is rare, so no main axis shows it."""
        length = network.lengths["mean"]
        recipe = replace(recipe, network=network.spec)
        codebook = Codebook(np.zeros((1, length), np.float32), None, None, 1.0)
        centre, axes = np.zeros(length, np.float32), np.zeros((0, length), np.float16)
        return cls(recipe, [codebook], network, centre, axes)

    @classmethod
    def fit(cls, coder: WindowCoder, windows: list[list[Floats]]) -> Self:
        """Learn from each channel's code for some windows. Channels weigh as in a classifier."""
        recipe = coder.recipe
        blocks = [np.stack(block) for block in zip(*windows, strict=True)]
        weights = [
            spec.weight / max(block.var(axis=0).sum(), LEAST_VARIANCE)
            for spec, block in zip(recipe.channels, blocks, strict=True)
        ]
        scales = np.repeat(
            np.sqrt(weights / np.max(weights), dtype=np.float32),
            [block.shape[1] for block in blocks],
        )
        codes = np.hstack(blocks)
        centre = codes.mean(axis=0) * (len(codes) > 1)
        codes = (codes - centre) * scales
        values, vectors = np.linalg.eigh(codes @ codes.T)
        leading = np.flatnonzero(values > 1e-6 * max(values[-1], 1e-6))[-CODE_LENGTH:]
        # Axes that too small a sample leaves over are random, for footage that is added later.
        axes = unit(
            np.random.default_rng(0).standard_normal((CODE_LENGTH, codes.shape[1]), np.float32)
        )
        axes[: len(leading)] = unit(vectors[:, leading].T @ codes)
        axes = (axes * scales).astype(np.float16)
        return cls(recipe, coder.codebooks, coder.network, centre, axes)

    @property
    def classes(self) -> list[str]:
        return []

    @property
    def vocabulary(self) -> Vocabulary | None:
        if self.network is None or len(self.axes):
            return None
        return Vocabulary(self.network.spec.backbone, self.network.origin, len(self.centre))

    @property
    def history(self) -> float:
        """A vector describes one frame, so a window owes nothing to what came before it."""
        return self.recipe.window if self.vocabulary else super().history

    @cached_property
    def coder(self) -> WindowCoder:
        return WindowCoder(self.recipe, self.codebooks, self.network)

    def assigned(self) -> Assignment:
        return Assignment("index", "", self, keeps_codes=True, is_thrifty=bool(self.vocabulary))

    def stream(self, context: Context) -> Stream:
        return FindingStream(self.coder.windows(context), self._findings)

    def _findings(self, window: Span[HopSummaries]) -> Iterator[Finding]:
        code = np.concatenate(self.coder.encode(window.parts)[0])
        yield Finding(*window[:3], UNKNOWN, np.zeros(0), code=code)

    @cached_property
    def _wide_axes(self) -> Floats:
        return self.axes.astype(np.float32)

    def shortened(self, codes: Floats) -> Floats:
        """Project rows of codes onto the axes, and scale each row to fill the range of a byte."""
        with one_blas_thread():
            short = codes if self.vocabulary else (codes - self.centre) @ self._wide_axes.T
        scales = 127 / np.abs(short).max(axis=1, keepdims=True).clip(1e-12)
        return np.rint(short * scales).astype(np.int8)  # type: ignore[no-any-return]


class RecordBuffer:
    """Gathers an index coder's windows, and shortens their codes a batch at a time."""

    def __init__(self, coder: IndexCoder) -> None:
        self._coder = coder
        self._waiting: list[CodedWindow] = []
        self._done = bytearray()
        self.recorded: float | None = None
        """The Unix time at which the recording began, if its windows have times."""

    def take(self, event: Event) -> bool:
        """Keep the event if it is one of the coder's windows, and say whether it was."""
        if not isinstance(event, CodedWindow):
            return False
        if event.time:
            self.recorded = datetime.fromisoformat(event.time).timestamp() - event.end
        self._waiting.append(event)
        if len(self._waiting) >= _BATCH:
            self._shorten()
        return True

    def _shorten(self) -> None:
        records = np.zeros(len(self._waiting), window_record(self._coder.vocabulary))
        rows = ((each.start, each.end, each.code) for each in self._waiting)
        records["start"], records["end"], codes = zip(*rows, strict=True)
        records["code"] = self._coder.shortened(np.stack(codes))
        records["length"] = np.linalg.norm(records["code"], axis=1).clip(1)
        self._done += records.tobytes()
        self._waiting = []

    def records(self) -> bytes:
        if self._waiting:
            self._shorten()
        return bytes(self._done)
