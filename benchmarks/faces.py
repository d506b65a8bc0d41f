"""Pose and identity: accuracy and cost. Needs STREAMER_FACE_DETECTOR, or the network."""

import logging
import time
from collections import Counter, defaultdict
from functools import cache

import cv2
import numpy as np

from benchmarks.harness import CACHE, DATA, STREAMER, evaluate, header, index, percent, row, run
from streamer import Model
from streamer.analysis.analyzer import Analyzer
from streamer.datasets.items import load_items
from streamer.datasets.splits import held_out_splits
from streamer.faces import crops
from streamer.faces.detection import detector
from streamer.faces.recognition import Recogniser
from streamer.jobs.job import Job, Resources, open_job
from streamer.jobs.runtime import Runtime
from streamer.learn.report import Report
from streamer.tasks.face.labeller import shipped_patterns
from streamer.tasks.pose.labeller import Head
from streamer.tasks.pose.task import pose_study, read_heads
from streamer.tasks.recipes import load_recipe
from streamer.video.files import VideoFile
from streamer.video.hops import Hop
from streamer.video.sampling import cut_into_hops

VIDEOS = DATA / "face-videos"
CHANGES = {
    "as recorded": lambda picture: picture,
    "grey": lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY),
    "dim (a third of the light)": lambda picture: picture // 3,
    "half size": lambda picture: cv2.resize(
        picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    ),
}


def by_person(copies, angles):
    """Learn from the first copy of the data, and give each copy's verdicts and errors of angle."""
    first, *_ = copies.values()
    fit = pose_study(first, angles, load_recipe("pose"), Job()).fit
    results = {name: ([], []) for name in copies}
    for train, test in held_out_splits(first.items):
        labeller = fit(train)
        for data, (verdicts, errors) in zip(copies.values(), results.values(), strict=True):
            verdicts += data.judge(labeller, test)
            faces = {n: [Head(crop)] for n in test for crop in data.crops(n, 1)}
            for number, read in zip(faces, labeller.readings(list(faces.values())), strict=True):
                truth = angles[first.items[number].path, 0]
                errors.append(np.subtract((read.yaw, read.pitch), truth))
    return results


def degrees(errors):
    return [f"{mean:.2f}°" for mean in np.abs(errors).mean(axis=0)]


def heads():
    """Pose on the authors' crops, held out by person."""
    items = load_items(DATA / "pointing04-heads", angles=(angles := {}))
    with open_job(Resources()) as job:
        data = read_heads(items, load_recipe("pose"), True, job)
    header("Data", "Accuracy", "95% interval", "Yaw error", "Pitch error")
    for name, (verdicts, errors) in by_person({"pointing04-heads": data}, angles).items():
        report = Report.of(verdicts)
        row(
            name,
            percent(report.accuracy),
            "–".join(map(percent, report.interval)),
            *degrees(errors),
        )


def whole_path():
    """Pose with the detector, held out by person. A face that is not found counts as wrong."""
    logging.disable(logging.WARNING)  # each picture with no face would be named
    items = load_items(DATA / "pointing04", angles=(angles := {}))
    copies = {}
    with open_job(Resources()) as job:
        for number, (name, change) in enumerate(CHANGES.items()):
            (folder := CACHE / f"pointing-{number}").mkdir(exist_ok=True)
            changed = (
                [item._replace(path=folder / item.path.name) for item in items] if number else items
            )
            for old, new in zip(items, changed, strict=True):
                if not new.path.exists():
                    cv2.imwrite(new.path, change(cv2.imread(old.path)))
            copies[name] = read_heads(changed, load_recipe("pose"), False, job)
    header("pointing04", "Accuracy", "Faces found", "Yaw error", "Pitch error")
    for name, (verdicts, errors) in by_person(copies, angles).items():
        found = np.mean([len(verdict.scores) for verdict in verdicts])
        row(name, percent(Report.of(verdicts).accuracy), percent(found), *degrees(errors))


@cache
def lfw(split):
    """Labels, and the templates of each set."""
    signature = shipped_patterns()
    rows = [each for each in index("lfw-sets") if each["split"] == split]
    pictures = ([cv2.imread(path) for path in sorted(each["path"].iterdir())] for each in rows)
    usable = ([signature.template(p) for p in each if not crops.flaw(p, None)] for each in pictures)
    return np.array([each["label"] for each in rows]), list(map(np.stack, usable))


def galleries(sizes, draws):
    signature = shipped_patterns()
    enrolled = lfw("train")[1]
    rng = np.random.default_rng(0)
    for size in sizes:
        drawn = [rng.permutation(len(enrolled))[:size] for _ in range(draws(size))]
        yield (
            size,
            [(each, Recogniser.fit(signature, [enrolled[n] for n in each])) for each in drawn],
        )


def limits():
    """The lead that 99.7% of strangers stay under, from the enrolment photos of lfw-sets alone."""
    signature, enrolled = shipped_patterns(), lfw("train")[1]
    rng = np.random.default_rng(0)
    kinds = [
        np.array(
            [
                signature.codes([rng.permutation(each)[:count] for _ in range(12)])
                for each in enrolled
            ]
        )
        for count in (5, 2, 1)
    ]
    header("People", "Five photos", "Two", "One")
    for size, fitted in galleries((1, 3, 10, 30, 55), lambda size: {1: 200, 3: 100}.get(size, 60)):
        found = [
            [
                r.name_leads(np.concatenate(np.delete(r.outputs(codes), members, axis=0)))
                for members, r in fitted
            ]
            for codes in kinds
        ]
        row(size, *(f"{np.quantile(each, 0.997):.3f}" for each in found))


def identity():
    """lfw-sets, in percent. Small galleries are the mean of 20 random draws."""
    figures = evaluate(DATA / "lfw-sets", "--task", "face", "--cropped")
    header(
        "People",
        "Accuracy",
        "Named right",
        "False accepts of the 40 strangers",
        "…and of everyone not enrolled",
    )
    row(62, *(percent(figures[key]) for key in ("accuracy", "named_right", "false_accepts")), "–")
    (names, _) = lfw("train")
    (truths, probes) = lfw("test")
    signature = shipped_patterns()
    codes = signature.codes(probes)
    for size, fitted in galleries((10, 3, 1), lambda size: 20):
        tallies = defaultdict(list)
        for members, recogniser in fitted:
            for truth, (scores, known) in zip(truths, recogniser.judge(codes), strict=True):
                if truth in names[members]:
                    tallies["right"].append(right := names[members][scores.argmax()] == truth)
                    tallies["named"].append(right and known)
                else:
                    tallies["others"].append(known)
                    tallies["strangers"] += [known] * (truth == "unknown")
        row(
            size,
            *(percent(np.mean(tallies[key])) for key in ("right", "named")),
            *(f"{100 * np.mean(tallies[key]):.2f}" for key in ("strangers", "others")),
        )


def _gallery(clip):
    (path := CACHE / f"{clip.stem}.model").unlink(missing_ok=True)
    run(*STREAMER, "faces", "add", path, "him", clip)
    return path


def videos():
    """Windows given a name, out of all face windows, in a gallery of one and beside ten from LFW."""
    clips = [*sorted(VIDEOS.glob("*.wmv")), VIDEOS / "multi_face.avi", VIDEOS / "david.mpg"]
    header("Enrolled from", "People", *(clip.name for clip in clips))
    for enrolled in clips[:3]:
        alone = Model.load(_gallery(enrolled)).labeller
        ten = dict(zip(lfw("train")[0][:10].tolist(), lfw("train")[1], strict=False))
        for gallery in alone, alone.with_templates(alone.templates | ten):
            found = [
                Counter(e.label for e in Model(gallery).score(clip) if e.kind == "window")
                for clip in clips
            ]
            named = [each["him"] for each in found[:3]]
            named += [each.total() - each["unknown"] for each in found[3:]]
            cells = (f"{count} of {each.total()}" for count, each in zip(named, found, strict=True))
            row(enrolled.name, len(gallery.classes), *cells)


def cost():
    """CPU milliseconds per second of multi_face.avi: 640×480, three faces, four detections a second."""
    models = Model.load("pose"), Model.load(_gallery(VIDEOS / "default.wmv"))
    runtime = Runtime.of_user()
    analyzer = Analyzer([model.assigned() for model in models], "", runtime)
    for model in models:
        model.labeller.warm_up(runtime)
    (view,) = analyzer.needs[1.0]

    def timed(work):
        times = []
        for _ in range(3):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
        return 1000 * min(times) / 23.4

    def capture():
        with VideoFile(VIDEOS / "multi_face.avi") as video:
            return list(cut_into_hops(video.frames(), analyzer.needs))

    footage = capture()
    pictures = [each for hop in footage if isinstance(hop, Hop) for each in hop.slab(view).frames]
    decoding, alone = timed(capture), timed(lambda: list(map(detector(runtime.detector), pictures)))
    both = timed(lambda: list(map(analyzer.push, footage)))
    header(
        "Decoding and scaling",
        "Detector alone",
        "Detector and both tasks",
        "Ratio",
        "Streams per core",
    )
    row(
        f"{decoding:.0f}",
        f"{alone:.0f}",
        f"{both:.0f}",
        f"{both / alone:.2f}×",
        f"{1000 / (decoding + both):.1f}",
    )


PARTS = [heads, whole_path, limits, identity, videos, cost]
