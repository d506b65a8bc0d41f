"""What the face and pose tasks share: one detection pass, tracks, and windows per track."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any, Generic, NamedTuple, TypeAlias, TypeVar

import msgspec
import numpy as np

from streamer.analysis.context import Context
from streamer.analysis.finding import Finding
from streamer.analysis.labeller import Stream, VideoLabeller
from streamer.analysis.recipe import Recipe, is_whole
from streamer.analysis.still_faces import SparingDetector
from streamer.analysis.windows import FindingStream, ListReader, Span, WindowStream
from streamer.arrays import Floats, Pixels
from streamer.events.types import Box
from streamer.faces.crops import SIDE
from streamer.faces.detection import Face, detector
from streamer.faces.tracking import Tracker
from streamer.jobs.runtime import Runtime
from streamer.labels import UNKNOWN
from streamer.video.hops import Hop, View

T = TypeVar("T")


class TrackRecipe(Recipe, frozen=True, kw_only=True):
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
    time: float = 0.0

    @property
    def box(self) -> Box:
        """The part that is in the picture, as fractions of it."""
        height, width, _ = self.picture.shape
        x, y, across, down = self.face.box.tolist()
        edges = x / width, y / height, (x + across) / width, (y + down) / height
        left, top, right, bottom = (round(min(max(edge, 0.0), 1.0), 4) for edge in edges)
        return left, top, round(right - left, 4), round(bottom - top, 4)


class _FaceFinder:
    """Finds and tracks the faces of one source."""

    def __init__(self, view: View, choice: str) -> None:
        self._view, self._detect = view, SparingDetector(detector(choice))
        self._tracker = Tracker()

    def reset(self) -> None:
        self._detect.reset()
        self._tracker.reset()

    def sightings(self, hop: Hop) -> list[Sighting]:
        slab, found = hop.slab(self._view), []
        for picture, time in zip(slab.frames, slab.times.tolist(), strict=True):
            faces = self._detect(picture)
            pairs = zip(self._tracker.update(picture, faces, time), faces, strict=True)
            found += [Sighting(*pair, picture, len(faces) == 1, time) for pair in pairs]
        return found


class Seen(NamedTuple, Generic[T]):
    """What a task keeps of one sighting. For a face that it cannot use, it keeps the reason."""

    track: int
    box: Box
    kept: T | str
    time: float


class Person(NamedTuple, Generic[T]):
    """One track in one window."""

    track: int
    box: Box
    kept: list[T]
    flaw: str | None = None
    """Where nothing is kept, the commonest reason."""
    box_time: float | None = None


class Reading(NamedTuple):
    """What a task makes of one person in one window."""

    scores: Floats
    reason: str | None = None
    """Why the label is `unknown`. With no reason, the label is the top class."""
    yaw: float | None = None
    pitch: float | None = None


TrackReader: TypeAlias = Callable[[list[Person[Any]], float], list[Reading]]
"""Reads the people of one source's windows in turn, given each window's end."""


def track_windows(
    recipe: TrackRecipe, context: Context, describe: Callable[[Sighting], T | str]
) -> WindowStream[list[Seen[T]]]:
    """Make a stream of windows that hold what `describe` keeps of each face that is sighted."""
    finder = _FaceFinder(recipe.view, context.runtime.detector)

    def read(hop: Hop) -> list[Seen[T]]:
        sightings = context.once(hop, recipe.view, finder.sightings)
        return [Seen(each.track, each.box, describe(each), each.time) for each in sightings]

    return WindowStream(recipe.hops_per_window, ListReader(read, finder.reset))


def people_in(window: Span[list[Seen[T]]], recipe: TrackRecipe) -> list[Person[T]]:
    tracks: defaultdict[int, list[Seen[T]]] = defaultdict(list)
    for seen in chain.from_iterable(window.parts):
        tracks[seen.track].append(seen)
    # In video, one glimpse is as likely to be the detector's mistake as a face.
    least = 2 if window.seconds * recipe.rate > 2 else 1
    people = []
    for track, each in sorted(tracks.items()):
        if len(each) >= least:
            kept = [seen.kept for seen in each if not isinstance(seen.kept, str)]
            last = each[-1]
            if len(kept) >= least:
                people.append(Person(track, last.box, kept, None, last.time))
            else:
                flaws = Counter(seen.kept for seen in each if isinstance(seen.kept, str))
                people.append(Person(track, last.box, [], flaws.most_common(1)[0][0], last.time))
    return people


class TrackLabeller(VideoLabeller, frozen=True):
    """Gives a label to each tracked face in each window."""

    if TYPE_CHECKING:

        @property
        def recipe(self) -> TrackRecipe: ...

    @abstractmethod
    def observe(self, sighting: Sighting) -> Any:
        """Cut the face out and describe it, or give as a string the reason why it is of no use."""

    @abstractmethod
    def describe(self, crop: Pixels) -> Any:
        """Give what `judge` needs to know of one crop."""

    @abstractmethod
    def judge(self, people: list[list[Any]]) -> list[tuple[Floats, bool]]:
        """From the described crops of each person, give their scores and whether to name a class.

        All the people of a window come at once, so that the weights are read only once.
        """

    @abstractmethod
    def reader(self) -> TrackReader:
        """Make what judges the people of one source. It may remember their earlier windows."""

    def stream(self, context: Context) -> Stream:
        windows = track_windows(self.recipe, context, self.observe)
        return FindingStream(windows, partial(self._findings, self.reader()))

    def warm_up(self, runtime: Runtime) -> None:
        detector(runtime.detector)
        self.judge([[self.describe(np.zeros((SIDE, SIDE, 3), np.uint8))]])

    def _findings(self, read: TrackReader, window: Span[list[Seen[Any]]]) -> Iterator[Finding]:
        people = people_in(window, self.recipe)
        usable = [person for person in people if person.kept]
        readings = iter(read(usable, window.end) if usable else ())
        for track, box, kept, flaw, box_time in people:
            found = next(readings) if kept else Reading(np.zeros(len(self.classes)), flaw)
            label = UNKNOWN if found.reason else self.classes[found.scores.argmax()]
            finding = Finding(*window[:3], label, track=track, box=box, **found._asdict())
            yield finding._replace(box_time=box_time)
