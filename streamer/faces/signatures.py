"""Templates of single faces, and the code of a set of them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import cv2
import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.coding.kmeans import kmeans
from streamer.coding.vlad import Vlad, unit
from streamer.deep.devices import onnx_runtime, open_session
from streamer.descriptors.face_patterns import BLOCKS, face_patterns
from streamer.descriptors.lbp_kernels import BINS
from streamer.errors import StreamerError
from streamer.faces.crops import SIDE, resized
from streamer.geometry.subspaces import Projection, Subspaces
from streamer.userfiles import Blob, file_errors

_RANK, _ATOMS = 3, 2
_SUBSPACE_SHARE = 0.15
_APART = np.arange(BLOCKS[0] * BLOCKS[1]).reshape(BLOCKS)[::2, 1::2].ravel()
"""These are the indices of a set of blocks that do not overlap."""


def block_subspaces(sets: Sequence[Pixels]) -> Subspaces:
    """Return the leading directions of the faces' binary patterns, for each set and block.

    Where the faces span too few, the other columns are zero, which projection R-VLAD treats as the
    lower rank that it is.
    """
    padded = np.zeros((len(sets), len(_APART), max(map(len, sets)), BINS), np.float32)
    for blocks, templates in zip(padded, sets, strict=True):
        blocks[:, : len(templates)] = templates[:, _APART, BINS : 2 * BINS].swapaxes(0, 1)
    rows = padded.reshape(-1, *padded.shape[2:])
    values, vectors = np.linalg.eigh(rows @ rows.mT)
    values, vectors = values[:, : -_RANK - 1 : -1], vectors[..., : -_RANK - 1 : -1]
    scales = (values > 1e-4 * values[:, :1]) / np.sqrt(np.maximum(values, 1))
    bases = np.zeros((len(rows), _RANK, BINS), np.float32)
    bases[:, : values.shape[1]] = scales[..., None] * vectors.mT @ rows
    return Subspaces(bases.mT)


class Patterns(msgspec.Struct, frozen=True, dict=True, tag="patterns"):
    """Codes a set of faces by its mean block patterns, joined to R-VLAD of its blocks' subspaces."""

    cohort: Pixels
    """Templates of people who are in no gallery."""
    atoms: Floats

    side = SIDE
    margin = 0.0

    @classmethod
    def fit(cls, people: list[Pixels]) -> Self:
        atoms = kmeans(Projection(), block_subspaces(people), _ATOMS, np.random.default_rng(0))
        return cls(np.concatenate(people), np.ascontiguousarray(atoms.array))

    def template(self, crop: Pixels) -> Pixels:
        return face_patterns(resized(crop))

    def codes(self, sets: Sequence[Pixels]) -> Floats:
        """Return one code for each set of templates, as rows."""
        flat_centre, span_centre = self._centres
        codes = np.empty((len(sets), flat_centre.size + span_centre.size), np.float32)
        spans = unit(self._span_codes(sets) - span_centre)
        codes[:, flat_centre.size :] = spans * _SUBSPACE_SHARE**0.5
        for code, templates in zip(codes, sets, strict=True):
            blocks = unit(templates - flat_centre).sum(axis=0)  # each block counts the same
            code[: flat_centre.size] = unit(blocks.ravel()) * (1 - _SUBSPACE_SHARE) ** 0.5
        return codes

    @cached_property
    def _coder(self) -> Vlad:
        return Vlad(Projection(), Subspaces(self.atoms))

    def _span_codes(self, sets: Sequence[Pixels]) -> Floats:
        points = block_subspaces(sets)
        sums = self._coder.sums(points, np.arange(len(points)), len(points))
        return self._coder.code(sums).reshape(len(sets), -1)

    @cached_property
    def _centres(self) -> tuple[Floats, Floats]:
        spans = self._span_codes(list(self.cohort[:, None]))
        return self.cohort.mean(axis=0, dtype=np.float32), spans.mean(axis=0)


class Embedding(msgspec.Struct, frozen=True, dict=True, tag="embedding"):
    """Codes a set of faces with the user's own network.

    The network takes RGB in [−1, 1], framed as ArcFace frames faces, and gives one vector.
    """

    graph: Blob
    side: int
    cohort: Floats

    margin = 0.17

    @classmethod
    def load(cls, path: Path) -> Self:
        from skimage.data import lfw_subset

        onnx_runtime()
        with file_errors(path):
            graph = Blob(path.read_bytes(), ".onnx")
        try:
            side = open_session(graph.content, "cpu", 1).get_inputs()[0].shape[3]
            blank = cls(graph, side if isinstance(side, int) else 112, np.zeros(0))
            # The shipped cohort is templates, not pictures, so scikit-image's sample faces stand in.
            faces = (255 * lfw_subset()[:100, ..., None]).astype(np.uint8).repeat(3, axis=3)
            return cls(graph, blank.side, np.stack([blank.template(face) for face in faces]))
        except Exception:  # ONNX Runtime's errors have no common base
            raise StreamerError(
                f"{path}: not an ONNX network from (1, 3, side, side) to a vector"
            ) from None

    @cached_property
    def _session(self) -> Any:
        return open_session(self.graph.content, "cpu", threads=1)

    def template(self, crop: Pixels) -> Floats:
        blob = cv2.dnn.blobFromImage(crop, 1 / 127.5, (self.side,) * 2, (127.5,) * 3, swapRB=True)
        output = self._session.run(None, {self._session.get_inputs()[0].name: blob})[0][0]
        return unit(output.reshape(len(output), -1).mean(axis=1, dtype=np.float32))

    def codes(self, sets: Sequence[Floats]) -> Floats:
        centre = self.cohort.mean(axis=0)
        return unit(np.stack([unit(templates - centre).mean(axis=0) for templates in sets]))


Signature: TypeAlias = Patterns | Embedding
