"""What the face and pose tasks share: one detection pass, tracks, and windows per track."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Annotated, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

from streamer.analysis.context import HopMemo
from streamer.analysis.finding import Box, Finding
from streamer.analysis.recipe import Timing, is_whole
from streamer.analysis.windows import Span, WindowStream
from streamer.arrays import Floats, Pixels
from streamer.faces.detection import Face, detector
from streamer.faces.tracking import Tracker
from streamer.labels import UNKNOWN
from streamer.video.hops import Hop, View

T = TypeVar("T")


class FaceTiming(Timing, frozen=True, kw_only=True):
    rate: Annotated[float, msgspec.Meta(gt=0, le=60)] = 4.0
    """Detections per second."""
    size: Annotated[int, msgspec.Meta(ge=64, le=4096)] = 640
    """Larger frames are scaled until their longer side is this."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_whole(self.hop * self.rate):
            raise ValueError("a hop must hold a whole number of detections")

    @property
    def view(self) -> View:
        return View(self.size, self.size, "picture", self.rate)

    @property
    def views(self) -> set[View]:
        return {self.view}


class Sighting(NamedTuple):
    track: int
    face: Face
    picture: Pixels
    is_alone: bool = True

    @property
    def box(self) -> Box:
        """The part that is in the picture, as fractions of it."""
        height, width, _ = self.picture.shape
        x, y, across, down = self.face.box.tolist()
        edges = x / width, y / height, (x + across) / width, (y + down) / height
        left, top, right, bottom = (round(min(max(edge, 0.0), 1.0), 4) for edge in edges)
        return left, top, round(right - left, 4), round(bottom - top, 4)


class _Lookout:
    """Finds and tracks the faces of one source."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.tracker = Tracker()
        self._detect = detector()

    def sightings(self, hop: Hop) -> list[Sighting]:
        slab, found = hop.slab(self.view), []
        for picture, time in zip(slab.frames, slab.times.tolist(), strict=True):
            faces = self._detect(picture)
            pairs = zip(self.tracker.update(picture, faces, time), faces, strict=True)
            found += [Sighting(*pair, picture, len(faces) == 1) for pair in pairs]
        return found


class Seen(NamedTuple, Generic[T]):
    """What a task keeps of one sighting; None for a face that it cannot use."""

    track: int
    box: Box
    kept: T | None


class _Watcher(Generic[T]):
    def __init__(self, view: View, memo: HopMemo, describe: Callable[[Sighting], T | None]) -> None:
        self._lookout = _Lookout(view)
        self._memo, self._describe = memo, describe
        self._pending: list[Seen[T]] = []

    def reset(self) -> None:
        self._lookout.tracker.reset()
        self._pending = []

    def push(self, hop: Hop) -> list[Seen[T]] | None:
        sightings = self._memo.once(hop, self._lookout.view, self._lookout.sightings)
        self._pending += [Seen(each.track, each.box, self._describe(each)) for each in sightings]
        return self.tail() if hop.whole else None

    def tail(self) -> list[Seen[T]]:
        seen, self._pending = self._pending, []
        return seen

    is_complete = True


class Person(NamedTuple, Generic[T]):
    """One track in one window."""

    track: int
    box: Box
    kept: list[T]


class TrackWindows(Generic[T]):
    """For each window, what `describe` kept of each person in it."""

    def __init__(
        self, recipe: FaceTiming, memo: HopMemo, describe: Callable[[Sighting], T | None]
    ) -> None:
        self._rate = recipe.rate
        self.windows = WindowStream(recipe.hops_per_window, _Watcher(recipe.view, memo, describe))

    def push(self, hop: Hop) -> Iterator[Span[Person[T]]]:
        return map(self._by_track, self.windows.push(hop))

    def flush(self) -> Iterator[Span[Person[T]]]:
        return map(self._by_track, self.windows.flush())

    def _by_track(self, window: Span[list[Seen[T]]]) -> Span[Person[T]]:
        tracks: defaultdict[int, list[Seen[T]]] = defaultdict(list)
        for seen in (seen for part in window.parts for seen in part):
            tracks[seen.track].append(seen)
        # In video, one glimpse is as likely to be the detector's mistake as a face.
        least = 2 if window.seconds * self._rate > 2 else 1
        people = []
        for track, each in sorted(tracks.items()):
            if len(each) >= least:
                kept = [seen.kept for seen in each if seen.kept is not None]
                people.append(Person(track, each[-1].box, kept if len(kept) >= least else []))
        return Span(window.start, window.end, window.arrived, people)


class TrackStream(Generic[T]):
    """Labels each person in each window of one source.

    `judge` is given all the people of a window at once, so that it reads its weights only once.
    """

    def __init__(
        self,
        windows: TrackWindows[T],
        classes: list[str],
        judge: Callable[[list[list[T]]], list[tuple[Floats, bool]]],
    ) -> None:
        self.windows = windows.windows
        self._windows, self._classes, self._judge = windows, classes, judge

    def push(self, hop: Hop) -> Iterator[Finding]:
        return chain.from_iterable(map(self._findings, self._windows.push(hop)))

    def flush(self) -> Iterator[Finding]:
        return chain.from_iterable(map(self._findings, self._windows.flush()))

    def _findings(self, window: Span[Person[T]]) -> Iterator[Finding]:
        usable = [person.kept for person in window.parts if person.kept]
        judged = iter(self._judge(usable) if usable else ())
        for person in window.parts:
            scores, known = next(judged) if person.kept else (np.zeros(len(self._classes)), False)
            label = self._classes[scores.argmax()] if known else UNKNOWN
            yield Finding(*window[:3], label, scores, person.track, person.box)
