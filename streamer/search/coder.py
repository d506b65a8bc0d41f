"""Short codes of windows, for finding similar moments. Nothing here needs labels."""

from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from streamer.analysis.channels import Channel, Codebook
from streamer.analysis.context import HopMemo
from streamer.analysis.points import point_windows
from streamer.analysis.recipe import Recipe
from streamer.arrays import Floats
from streamer.coding.vlad import unit
from streamer.deep.network import Network
from streamer.learn.ridge import LEAST_VARIANCE
from streamer.search.store import CODE_LENGTH, MOMENT
from streamer.tasks.scene.labeller import Encoder
from streamer.threads import one_blas_thread
from streamer.video.hops import Break, Footage, Hop

_BATCH = 64


class Indexer(msgspec.Struct, frozen=True, dict=True):
    """A recipe's codes, reduced to their principal components among some of the archive's windows."""

    recipe: Recipe
    codebooks: list[Codebook]
    network: Network | None
    centre: Floats
    axes: Floats
    """Shape (CODE_LENGTH, code length), in half precision."""

    @classmethod
    def fit(
        cls,
        recipe: Recipe,
        codebooks: list[Codebook],
        network: Network | None,
        windows: list[list[Floats]],
    ) -> Self:
        """From each channel's code for some windows. Channels weigh as they do in a classifier."""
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
        return cls(recipe, codebooks, network, centre, (axes * scales).astype(np.float16))

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(list(map(Channel, self.recipe.channels, self.codebooks)))

    @cached_property
    def _wide_axes(self) -> Floats:
        return self.axes.astype(np.float32)

    def shortened(self, codes: Floats) -> Floats:
        """As bytes, each row filling their range."""
        short = (codes - self.centre) @ self._wide_axes.T
        return np.rint(short * (127 / np.abs(short).max(axis=1, keepdims=True).clip(1e-12))).astype(  # type: ignore[no-any-return]
            np.int8
        )

    def stream(self, memo: HopMemo | None = None) -> "MomentStream":
        return MomentStream(self, memo)


class MomentStream:
    def __init__(self, indexer: Indexer, memo: HopMemo | None) -> None:
        self._indexer, self.hop = indexer, indexer.recipe.hop
        self._windows = point_windows(
            indexer.recipe, indexer.network, indexer.encoder.summarise, memo
        )
        self._waiting: list[tuple[float, float, Floats]] = []
        self._done = bytearray()

    def push(self, footage: Footage, after: float = -np.inf, until: float = np.inf) -> None:
        """Keeps the windows that end between `after` and `until`."""
        if not isinstance(footage, Hop | Break):
            return
        with one_blas_thread():
            for window in (
                self._windows.flush() if isinstance(footage, Break) else self._windows.push(footage)
            ):
                if after < window.end <= until:
                    code = np.concatenate(self._indexer.encoder.encode(window.parts)[0])
                    self._waiting.append((window.start, window.end, code))
            if len(self._waiting) >= _BATCH:
                self._shorten()

    def _shorten(self) -> None:
        records = np.zeros(len(self._waiting), MOMENT)
        records["start"], records["end"], codes = zip(*self._waiting, strict=True)
        records["code"] = self._indexer.shortened(np.stack(codes))
        records["length"] = np.linalg.norm(records["code"], axis=1).clip(1)
        self._done += records.tobytes()
        self._waiting = []

    def records(self) -> bytes:
        if self._waiting:
            self._shorten()
        return bytes(self._done)
