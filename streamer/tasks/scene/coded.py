"""Windows that are coded once, for all the fits that may use the same codebooks."""

import threading

import numpy as np

from streamer.analysis.channels import Codebook
from streamer.analysis.coder import thumbnail_of
from streamer.analysis.describing import DescribedItems
from streamer.arrays import Floats, Integers
from streamer.descriptors.layouts import layouts
from streamer.jobs.scratch import ScratchFile
from streamer.learn.codes import Block, Codes

_MOST_MULTIPLIED = 3200
"""Up to this many windows are all multiplied together once. With more, each fit works in shards."""


class CodedLessons:
    """The lessons of some `items`, as rows of codes on disk. Threads may share it.

    Only the `donors` among them are learned from here: they give the centre of the codes, and the
    codebooks if none are given. Any fit that learns from all the donors may therefore use it.
    """

    def __init__(
        self,
        data: DescribedItems,
        items: list[int],
        donors: list[int],
        codebooks: list[Codebook] | None = None,
    ) -> None:
        self.coder = data.fit_coder(donors, codebooks)
        self._scratch, self._lock = ScratchFile(), threading.Lock()
        self._centred: Codes | None = None
        lessons, is_donor = data.lessons(items), set(donors).__contains__
        counts = np.bincount([each.item for each in lessons])[items]
        rows = np.split(np.arange(len(lessons)), counts.cumsum()[:-1])
        self.rows_of = dict(zip(items, rows, strict=True))

        profiles, pictures, total = [], [], np.zeros(1)
        summaries = data.summaries(self.coder, ((each.item, each.hops) for each in lessons))
        for lesson, hops in zip(lessons, summaries, strict=True):
            parts, profile = self.coder.encode(hops)
            self._scratch.write(code := np.concatenate(parts, dtype=np.float32))
            total = total + code if is_donor(lesson.item) else total
            profiles.append(profile)
            if (picture := thumbnail_of(hops)) is not None:
                pictures.append(layouts(picture[None])[0])
        self._centre = (total / sum(len(self.rows_of[item]) for item in donors)).astype(np.float32)
        self.profiles = np.array(profiles, np.float32)
        self.layouts = np.array(pictures) if pictures else None
        pairs = zip(data.recipe.channels, parts, strict=True)
        self.blocks = [Block(spec.name, len(part), spec.weight) for spec, part in pairs]

    def close(self) -> None:
        self._scratch.close()

    def codes(self, rows: Integers) -> Floats:
        self._read(rows, 0, out := np.empty((len(rows), len(self._centre)), np.float32))
        return out

    @property
    def centred(self) -> Codes:
        with self._lock:
            if self._centred is None:
                rows = np.arange(len(self.profiles))
                codes = Codes(self._read_centred, self.blocks, self._centre, rows)
                self._centred = codes.with_grams() if len(rows) <= _MOST_MULTIPLIED else codes
        return self._centred

    def _read(self, rows: Integers, column: int, out: Floats) -> None:
        self._scratch.read_rows(((rows * len(self._centre) + column) * out.itemsize).tolist(), out)

    def _read_centred(self, rows: Integers, columns: slice, out: Floats) -> None:
        self._read(rows, columns.start, out)
        out -= self._centre[columns]
