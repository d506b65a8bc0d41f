"""Teaching, from twelve clips, an event that covers 4% of the picture."""

from contextlib import closing
from functools import cache
from itertools import islice

import numpy as np

from benchmarks.accuracy import describe_all
from benchmarks.harness import CACHE, DATA, header, index, percent, row
from streamer import Model
from streamer.cli.footage import RATE, write_frames
from streamer.datasets.items import Item
from streamer.jobs.runtime import Runtime
from streamer.learn.report import Report
from streamer.tasks.recipes import load_recipe
from streamer.tasks.scene.fitting import fit_labeller
from streamer.tasks.scene.judging import judge_footage
from streamer.video.files import VideoFile
from streamer.video.hops import Hop, View
from streamer.video.sampling import cut_into_hops

SECONDS, TAUGHT, TESTED = 3, 6, 12
"""The length of a clip, and the numbers of clips of each of the two classes."""
CORNERS = {"taught": (0.06, 0.72), "other": (0.76, 0.05)}
EVENTS = [
    ("vtest", "ucf101-9/ApplyEyeMakeup", None),
    ("vtest", "ucf101-9/BalanceBeam", None),
    ("vtest", "cctv-fights/fight", None),
    ("ucsd-traffic", "ucf101-9/BabyCrawling", None),
    ("ucsd-traffic", "cctv-fights/fight", None),
    ("vtest", "ucf101-9/Archery", "ucf101-9/BandMarching"),
    ("vtest", "ucsd-traffic/heavy", "ucsd-traffic/light"),
]
"""The background, the footage that is set into it as the event, and any that the other class has."""


def frames_of(path, width, height, seconds):
    """A file's first seconds as RGB frames, played back and forth if it is too short."""
    view = View(width, height, "rgb", RATE / 2)
    with VideoFile(path) as video:
        hops = (
            each for each in cut_into_hops(video.frames(), {1: {view}}) if isinstance(each, Hop)
        )
        frames = np.concatenate([hop.slab(view).frames for hop in islice(hops, seconds + 1)])[1:]
    order = np.pad(np.arange(len(frames)), (0, seconds * RATE), "reflect")
    return frames[order[: seconds * RATE // 2]].transpose(0, 2, 3, 1)


@cache
def sources(name):
    """Files of a set or of one class, in the order of their groups. The first fold is left out."""
    data_set, _, label = name.partition("/")
    rows = [
        each for each in index(data_set) if label in {"", each["label"]} and each["fold"] != "0"
    ]
    rows.sort(key=lambda each: each["group"])
    return [rows[n]["path"] for n in np.linspace(0, len(rows) - 1, TAUGHT + TESTED).astype(int)]


@cache
def vtest():
    return frames_of(DATA / "camera-videos" / "vtest.mp4", 320, 240, 78)


def background(name, number, rng):
    """Taught and tested clips never share a moment of it."""
    if name != "vtest":
        rows = [each for each in index(name) if each["fold"] == ("1" if number < TAUGHT else "2")]
        return frames_of(rows[rng.integers(len(rows))]["path"], 320, 240, SECONDS)
    start = rng.integers(0, 300) if number < TAUGHT else rng.integers(330, 750)
    return vtest()[start : start + SECONDS * RATE // 2]


def clips(event, corner, numbers):
    """Items of both classes, with the inset in this corner."""
    scene, *insets = EVENTS[event]
    (folder := CACHE / "small-events").mkdir(exist_ok=True)
    left, top = np.multiply(CORNERS[corner], (320, 240)).astype(int)
    for number in numbers:
        for kind, (label, inset) in enumerate(zip(("event", "other"), insets, strict=True)):
            path = folder / f"{event}-{label}-{number}-{corner if inset else 'none'}.mp4"
            if not path.exists():
                frames = background(scene, number, np.random.default_rng([event, number, kind]))
                frames = frames.copy()
                if inset:
                    small = frames_of(sources(inset)[number], 64, 48, SECONDS)
                    frames[:, top : top + 48, left : left + 64] = small
                write_frames(path, frames.repeat(2, axis=0))
            yield Item(path, label, f"{label}-{number}")


def boxed_share(labeller, items, corner):
    """The share of the windows called `event` whose box has its centre in the inset."""
    hits = []
    for window in (each for item in items for each in Model(labeller).score(item.path)):
        if window.label == "event":
            x, y, width, height = window.box or (-1, -1, 0, 0)
            offset = np.subtract((x + width / 2, y + height / 2), CORNERS[corner])
            hits.append(((offset >= 0) & (offset <= 0.2)).all())
    return np.mean(hits) if hits else None


def insets():
    """Percent of 24 clips. The event is other footage, set into one corner of the picture."""
    header("Background", "Event", "Other class", "Taught corner", "Other corner", "Boxed there")
    recipe, tested, found = load_recipe("fast"), range(TAUGHT, TAUGHT + TESTED), []
    for event, names in enumerate(EVENTS):
        with closing(describe_all(list(clips(event, "taught", range(TAUGHT))), recipe)) as data:
            labeller = fit_labeller(data, list(range(len(data.items))))
        accuracies = []
        for corner in CORNERS:
            items = list(clips(event, corner, tested))
            verdicts = [judge_footage(labeller, Runtime(), item)[0] for item in items]
            accuracies.append(Report.of(verdicts).named_right)
        found.append(accuracies)
        boxed = boxed_share(labeller, items[::2], "other")
        row(*(name or "no inset" for name in names), *map(percent, (*accuracies, boxed)))
    row("Mean", "", "", *map(percent, np.mean(found, axis=0)), "")


PARTS = [insets]
