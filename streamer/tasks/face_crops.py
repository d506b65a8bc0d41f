"""The face crops of labelled items: photos, folders of photos, and clips."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from streamer.analysis.context import Context
from streamer.analysis.tracks import Sighting, TrackRecipe, people_in, track_windows
from streamer.arrays import Pixels
from streamer.datasets.items import Item
from streamer.datasets.reading import Reservoir, item_footage, item_windows
from streamer.errors import InputError
from streamer.faces import crops
from streamer.faces.detection import detector
from streamer.jobs.runtime import Runtime
from streamer.video.folders import is_still, media_files
from streamer.video.hops import Hop

_MOST_WINDOWS, _MOST_PHOTOS = 50, 200

Cutter: TypeAlias = Callable[[Sighting], tuple[Pixels, str | None]]
"""Gives a sighting's crop, and any reason not to use it."""


class ItemCrops(NamedTuple):
    windows: list[list[Pixels]]
    """The crops in each window of a clip. Photos together are one window."""
    faults: list[str]
    skipped: list[str]
    """Files that could be read, but held no face to use."""
    is_filmed: bool = False


class Cropper(NamedTuple):
    """How to get crops from items."""

    recipe: TrackRecipe
    cut: Cutter
    cropped: bool
    identifying: bool
    """Whether the label is a name. Several faces in view, or a blurred one, are then of no use."""
    runtime: Runtime

    def item_crops(self, item: Item) -> ItemCrops:
        found = ItemCrops([], [], [])
        photos = Reservoir[Pixels](_MOST_PHOTOS)
        paths = media_files(item.path) if item.path.is_dir() else [item.path]
        for path in paths:
            try:
                if is_still(path):
                    photos.offer(self._photo(item._replace(path=path)))
                else:
                    found.windows.extend(self._clip(item._replace(path=path), found.faults))
            except InputError as error:
                found.faults.append(str(error))
            except _UnusableError as reason:
                found.skipped.append(f"{path}: skipped: {reason}")
        if not paths:
            found.faults.append(f"{item.path}: holds no videos or stills")
        windows = [*found.windows, *filter(None, [photos.kept()])]
        return found._replace(windows=windows, is_filmed=not photos.kept())

    def _photo(self, item: Item) -> Pixels:
        needs, view = {self.recipe.hop: self.recipe.views}, self.recipe.view
        hop = next(each for each in item_footage(item, needs) if isinstance(each, Hop))
        picture = hop.slab(view).frames[0]
        if self.cropped:
            crop = crops.resized(picture)
            flaw = crops.flaw(picture, None) if self.identifying else None
        else:
            if not (faces := detector(self.runtime.detector)(picture)):
                raise _UnusableError("no face found")
            if len(faces) > 1 and self.identifying:
                raise _UnusableError(f"{len(faces)} faces found; crop it to one")
            crop, flaw = self.cut(Sighting(1, max(faces, key=lambda face: face.size), picture))
        if flaw:
            raise _UnusableError(f"the face is {flaw}")
        return crop

    def _clip(self, item: Item, faults: list[str]) -> list[list[Pixels]]:
        company: Counter[bool] = Counter()

        def usable(sighting: Sighting) -> Pixels | str:
            company[not sighting.is_alone] += 1
            crop, flaw = self.cut(sighting)
            return "not alone" if self.identifying and not sighting.is_alone else flaw or crop

        stream = track_windows(self.recipe, Context(self.runtime), usable)
        drawn = Reservoir[list[Pixels]](_MOST_WINDOWS)
        for window in item_windows(item, self.recipe, stream, faults, _MOST_WINDOWS):
            people = people_in(window, self.recipe)
            largest = max(people, key=lambda each: each.box[2] * each.box[3], default=None)
            if largest and largest.kept:
                drawn.offer(largest.kept)
        if self.identifying and company[True] > company[False]:
            raise _UnusableError("several faces are in view; cut it to one person")
        if not drawn.kept():
            raise _UnusableError(
                "no face is large, sharp and frontal enough" if company else "no face found"
            )
        return drawn.kept()


class _UnusableError(Exception):
    pass
