"""What the face and pose tasks share: one detection pass, tracks, and windows per track."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Annotated, Generic, NamedTuple, TypeAlias, TypeVar

import msgspec
import numpy as np

from streamer.arrays import Floats, Pixels
from streamer.faces.detection import Face, detector
from streamer.faces.tracking import Tracker
from streamer.labels import UNKNOWN
from streamer.tasks.finding import Box, Finding
from streamer.tasks.recipe import Timing, is_whole
from streamer.tasks.windows import Span, WindowStream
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
        corners = np.array([self.face.box[:2], self.face.box[:2] + self.face.box[2:]], float)
        first, last = (corners / self.picture.shape[1::-1]).clip(0, 1).round(4)
        x, y, width, height = np.concatenate([first, (last - first).round(4)]).tolist()
        return x, y, width, height


class Lookout:
    """Finds and tracks the faces of one source, once for all the models that ask."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._detect = detector()
        self.tracker = Tracker()
        self._hop: Hop | None = None
        self._sightings: list[Sighting] = []

    def sightings(self, hop: Hop) -> list[Sighting]:
        if hop is not self._hop:
            slab, self._hop, self._sightings = hop.slab(self._view), hop, []
            for picture, time in zip(slab.frames, slab.times.tolist(), strict=True):
                faces = self._detect(picture)
                tracks = self.tracker.update(picture, faces, time)
                pairs = zip(tracks, faces, strict=True)
                self._sightings += (Sighting(*pair, picture, len(faces) == 1) for pair in pairs)
        return self._sightings


Lookouts: TypeAlias = dict[tuple[float, View], Lookout]


class Seen(NamedTuple, Generic[T]):
    """What a task keeps of one sighting; None for a face that it cannot use."""

    track: int
    box: Box
    kept: T | None


class _Watcher(Generic[T]):
    def __init__(self, lookout: Lookout, describe: Callable[[Sighting], T | None]) -> None:
        self._lookout, self._describe = lookout, describe
        self._pending: list[Seen[T]] = []

    def reset(self) -> None:
        self._pending = []

    def push(self, hop: Hop) -> list[Seen[T]] | None:
        self._pending += [
            Seen(s.track, s.box, self._describe(s)) for s in self._lookout.sightings(hop)
        ]
        return self.tail() if hop.whole else None

    def tail(self) -> list[Seen[T]]:
        seen, self._pending = self._pending, []
        return seen

    is_complete = True


class TrackWindow(NamedTuple, Generic[T]):
    start: float
    end: float
    arrived: float | None
    track: int
    box: Box
    kept: list[T]


class TrackWindows(Generic[T]):
    """For each window, what `describe` kept of each person in it."""

    def __init__(
        self, recipe: FaceTiming, lookouts: Lookouts, describe: Callable[[Sighting], T | None]
    ) -> None:
        if (key := (recipe.hop, recipe.view)) not in lookouts:
            lookouts[key] = Lookout(recipe.view)
        self._lookout, self._rate = lookouts[key], recipe.rate
        self.windows = WindowStream(recipe.hops_per_window, _Watcher(self._lookout, describe))

    def push(self, hop: Hop) -> Iterator[TrackWindow[T]]:
        for window in self.windows.push(hop):
            yield from self._by_track(window)

    def flush(self) -> Iterator[TrackWindow[T]]:
        self._lookout.tracker.reset()
        for window in self.windows.flush():
            yield from self._by_track(window)

    def _by_track(self, window: Span[list[Seen[T]]]) -> Iterator[TrackWindow[T]]:
        tracks: defaultdict[int, list[Seen[T]]] = defaultdict(list)
        for seen in (seen for part in window.parts for seen in part):
            tracks[seen.track].append(seen)
        # In video, one glimpse is as likely to be the detector's mistake as a face.
        least = 2 if (window.end - window.start) * self._rate > 2 else 1
        for track, each in sorted(tracks.items()):
            if len(each) >= least:
                kept = [seen.kept for seen in each if seen.kept is not None]
                yield TrackWindow(
                    *window[:3], track, each[-1].box, kept if len(kept) >= least else []
                )


class TrackStream(Generic[T]):
    """Labels each person in each window of one source."""

    def __init__(
        self,
        windows: TrackWindows[T],
        classes: list[str],
        judge: Callable[[list[T]], tuple[Floats, bool]],
    ) -> None:
        self.windows = windows.windows
        self._windows, self._classes, self._judge = windows, classes, judge

    def push(self, hop: Hop) -> Iterator[Finding]:
        return map(self._finding, self._windows.push(hop))

    def flush(self) -> Iterator[Finding]:
        return map(self._finding, self._windows.flush())

    def _finding(self, window: TrackWindow[T]) -> Finding:
        scores, known = self._judge(window.kept)
        label = self._classes[scores.argmax()] if known else UNKNOWN
        return Finding(*window[:3], label, scores, window.track, window.box)
