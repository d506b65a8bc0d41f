"""What the anomaly task catches, what it flags for nothing, and what it costs."""

import csv
import sys
from collections import Counter
from functools import cache
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

import streamer
from benchmarks import planting
from benchmarks.harness import (
    BARE_DECODE,
    CACHE,
    DATA,
    STREAMER,
    evaluate,
    header,
    index,
    listing,
    model,
    percent,
    row,
    run,
    street,
)
from benchmarks.scoring import least_cpu

PED2 = DATA / "ucsd-ped2"


class Camera(NamedTuple):
    """Each part is a list of files, with the start and any end of the footage in each."""

    taught: list
    unseen: list


@cache
def cameras():
    vtest = DATA / "camera-videos" / "vtest.mp4"
    room = DATA / "camera-videos" / "one-by-one-person-detection.mp4"
    clips = sorted(index("ucsd-traffic"), key=lambda each: each["path"].name)
    traffic = [(each["path"], 0.1, None) for each in clips]  # each first frame is corrupt
    light = [part for part, each in zip(traffic, clips, strict=True) if each["label"] == "light"]
    walkway = [(path, 0, None) for path in sorted((PED2 / "train").iterdir())]
    home = [(path, 0, None) for path in sorted((DATA / "ur-fall").glob("adl-*.mp4"))]
    return {
        "vtest, first 48 s": Camera([(vtest, 0, 48)], [(vtest, 48, None)]),
        "vtest, last 49 s": Camera([(vtest, 30, None)], [(vtest, 0, 30)]),
        "ucsd-traffic, every other clip": Camera(traffic[::2], traffic[1::2]),
        "ucsd-traffic, light, earlier 100": Camera(light[:100], light[100:]),
        "ucsd-ped2, 12 training clips": Camera(walkway[:12], walkway[12:]),
        "indoors: one-by-one, first 90 s": Camera([(room, 0, 90)], [(room, 90, None)]),
        "indoors: ur-fall, every other day-to-day clip": Camera(home[::2], home[1::2]),
    }


def _tested():
    """Each camera's name, its model, and its unseen clips."""
    for name, camera in cameras().items():
        rows = [{"path": path, "start": start, "end": end} for path, start, end in camera.taught]
        trained = streamer.train(listing("anomaly", rows), task="anomaly", jobs=1)
        clips = (planting.read(*part) for part in camera.unseen)
        yield name, trained, [clip for clip in clips if len(clip) >= 45]


def _windows(trained, frames):
    return list(trained.score(frames, planting.RATE))


def _flagged(windows):
    return percent(np.mean([window.label == "anomaly" for window in windows]))


def _is_caught(windows, start, box):
    """Whether a window during the event has a small box whose centre is on the event."""
    boxes = (
        w.box for w in windows if w.label == "anomaly" and start < w.end and w.start < start + 3
    )
    if box is None:
        return any(boxes)
    x, y, width, height = box
    return any(
        x <= left + across / 2 <= x + width and y <= top + down / 2 <= y + height
        for left, top, across, down in boxes
        if across * down < 0.25
    )


def ped2():
    """Frame AUC on ucsd-ped2, and the anomaly windows whose box is small and on the mask."""
    trained = streamer.train(PED2 / "train", CACHE / "ped2.model", task="anomaly", jobs=1)
    with (PED2 / "events.csv").open() as file:
        events = [each | {"path": PED2 / each["path"]} for each in csv.DictReader(file)]
    header("Test clips", "AUC", "Event windows flagged", "Other windows flagged", "Box right")
    for name, chosen in ("All 12", events), ("1 to 4", events[:4]), ("5 to 12", events[4:]):
        during, outside, boxes = [], [], []
        for event in chosen:
            (masks,) = np.load(PED2 / "masks" / f"{event['path'].stem}.npz").values()
            for window in trained.score(event["path"]):
                mask = masks[round(10 * window.start) : round(10 * window.end)].any(axis=0)
                (during if mask.any() else outside).append(window)
                if mask.any() and window.label == "anomaly":
                    x, y, w, h = np.rint(np.multiply(window.box, mask.shape[::-1] * 2)).astype(int)
                    boxes.append(mask[y : y + h, x : x + w].any() and w * h < mask.size / 4)
        options = "--model", CACHE / "ped2.model", "--untrimmed", "--jobs", 1
        auc = evaluate(listing("ped2", chosen), *options)["auc"]
        row(name, percent(auc), _flagged(during), _flagged(outside), percent(np.mean(boxes)))


def falls():
    """Real events indoors, which had no say in the design: ur-fall, by its own folds."""
    options = "--task", "anomaly", "--untrimmed", "--jobs", 1
    report = evaluate(DATA / "ur-fall" / "events.csv", *options)
    header("AUC", "Falls that are mostly flagged", "Other stretches that are mostly not")
    row(*map(percent, [report["auc"], *report["per_class"].values()]))


def events():
    """Percentages of planted events of 3 s that are caught with their box."""
    counts = {"pasted": 100, "still": 20, "reversed": 20, "doubled": 20, "scattering": 20}
    header(
        "Trained on", "A clip over 4%", "A still over 4%", "Reversed", "Twice as fast", "All at 3×"
    )
    for name, trained, clips in _tested():
        rng, cells = np.random.default_rng(1), []
        for kind, count in counts.items():
            spread = cycle(clips[:: max(len(clips) // count, 1)])
            made = (planting.planted(next(spread), kind, n, rng) for n in range(count))
            cells.append(np.mean([_is_caught(_windows(trained, f), 1, box) for f, box in made]))
        row(name, *(f"{100 * cell:.0f}" for cell in cells))


def light():
    """Percentages of the windows of unseen ordinary footage that are flagged."""
    names = (change.__name__.replace("_", " ").capitalize() for change in planting.LIGHTS)
    header("Trained on", "Windows", "Unchanged", *names)
    for name, trained, clips in _tested():
        rng = np.random.default_rng(1)
        found = [
            [window for clip in clips for window in _windows(trained, change(clip, rng))]
            for change in (lambda clip, rng: clip, *planting.LIGHTS)
        ]
        row(name, len(found[0]), *map(_flagged, found))


def faults():
    """Percentages of windows that give each fault as their reason, in five clips for each camera."""
    names = [fault.__name__ for fault in planting.FAULTS]
    header("Trained on", *map(str.capitalize, names), "Still but live, called frozen")
    for name, trained, clips in _tested():
        rng, cells = np.random.default_rng(1), []
        starts = [rng.integers(len(clip) - 44) for clip in islice(cycle(clips), 5)]
        some = [clip[start : start + 45] for clip, start in zip(cycle(clips), starts)]
        for fault, reason in zip(
            [*planting.FAULTS, planting.emptied], [*names, "frozen"], strict=True
        ):
            given = Counter(w.reason for clip in some for w in _windows(trained, fault(clip, rng)))
            cells.append(f"{100 * given[reason] / given.total():.0f}")
        row(name, *cells)


def archive():
    """Training on footage of which 3% has events pasted in, and scoring that same footage."""
    header("Footage", "Events", "Caught", "Other windows flagged")
    for name in (
        "vtest, first 48 s",
        "ucsd-traffic, every other clip",
        "ucsd-ped2, 12 training clips",
    ):
        camera, rng = cameras()[name], np.random.default_rng(1)
        clips = [planting.read(*part) for part in camera.taught + camera.unseen]
        count = round(0.03 * sum(map(len, clips)) / 30)
        long_enough = [number for number, clip in enumerate(clips) if len(clip) >= 45]
        marks = {}
        for event, number in enumerate(rng.choice(long_enough, count, replace=False)):
            start = rng.integers(5, len(clips[number]) - 34)
            marks[number] = (
                start / 10,
                planting.paste(clips[number][start : start + 30], event, rng),
            )
        paths = [planting.write(CACHE / f"archive-{n}.mp4", clip) for n, clip in enumerate(clips)]
        rows = [{"path": path} for path in paths]
        trained = streamer.train(listing("anomaly", rows), task="anomaly", jobs=1)
        caught, others = 0, []
        for number, path in enumerate(paths):
            windows, (start, box) = list(trained.score(path)), marks.get(number, (-9, None))
            caught += bool(box) and _is_caught(windows, start, box)
            others += [each for each in windows if each.end <= start or each.start >= start + 3]
        row(name.partition(",")[0], count, caught, _flagged(others))


def watching():
    """`--model anomaly` on ucsd-traffic as one recording, with an event in every 20th clip."""
    clips = sorted(index("ucsd-traffic"), key=lambda each: each["path"].name)
    rng, marks = np.random.default_rng(1), []

    def frames():
        count = 0
        for number, each in enumerate(clips):
            clip = planting.read(each["path"], 0.1)
            if number % 20 == 19:
                marks.append((count / 10 + 0.5, planting.paste(clip[5:35], number, rng)))
            count += len(clip)
            yield from clip

    windows = _windows(streamer.Model.load("anomaly"), frames())
    caught = sum(_is_caught(windows, start, box) for start, box in marks)
    others = [w for w in windows if all(w.end <= t or w.start >= t + 3 for t, _ in marks)]
    header("Events", "Caught", "Other windows flagged", "The same, after the first 5 minutes")
    judged = [window for window in others if window.label != "unknown"]
    row(len(marks), caught, _flagged(judged), _flagged([w for w in judged if w.start >= 300]))


def cost():
    """CPU seconds of whole commands on 640×360 video at 25 fps, with `--jobs 1`."""
    video, hour, trained = street("640x360", 900), street("640x360", 3600), CACHE / "street.model"
    training = *STREAMER, "train", hour, "--task", "anomaly", "-o", trained, "-j", 1
    run(*training)
    scoring, fast = (*STREAMER, "score", video, "-j", 1), ("-m", model("ucf101-9"))
    alone, anomaly, both, learning, decoding = least_cpu(
        (*scoring, *fast),
        (*scoring, "-m", trained),
        (*scoring, *fast, "-m", trained),
        training,
        (sys.executable, "-c", BARE_DECODE, hour),
    )
    header("Work", "CPU seconds", "Beside", "CPU seconds", "Ratio")
    for work, ours, other, theirs in (
        ("Scoring 15 min", anomaly, "`fast`", alone),
        ("The same, together with `fast`", both, "`fast`", alone),
        ("Learning an hour", learning, "Decoding it", decoding),
    ):
        row(work, f"{ours:.1f}", other, f"{theirs:.1f}", f"{ours / theirs:.2f}×")


PARTS = [ped2, falls, events, light, faults, archive, watching, cost]
