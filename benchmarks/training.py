"""What training, training again, annotated copies and still pictures cost, as whole processes."""

import csv
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import (
    BARE_DECODE,
    CACHE,
    DATA,
    STREAMER,
    ffmpeg,
    header,
    index,
    listing,
    looped,
    model,
    row,
    run,
)

AS_A_CAMERA = "-an", "-c:v", "libx264", "-preset", "veryfast", "-bf", 0, "-g", 50
STREET = DATA / "camera-videos" / "vtest.mp4"
LESSONS = 5
UNSPARING = """
from streamer.analysis.still_faces import SparingDetector
SparingDetector.__call__ = lambda self, picture: self._detect(picture)
from streamer.cli import main
main()
"""


def camera(size):
    """Twenty seconds of a street, at 25 fps with no B-frames."""
    scaling = "-t", 20, "-vf", f"scale={size},setsar=1,fps=25,noise=alls=4:allf=t"
    return ffmpeg("-i", STREET, *scaling, *AS_A_CAMERA, CACHE / f"camera-{size}.mp4")


def camera_clips(size, count):
    """Clips of four seconds, each a file with bytes of its own. The labels are arbitrary."""
    rows = []
    for number in range(count):
        cutting = "-ss", 2 * (number % 9), "-i", camera(size), "-t", 4, "-c", "copy"
        path = ffmpeg(*cutting, "-metadata", f"title={number}", CACHE / f"{size}-clip-{number}.mp4")
        rows.append({"path": path, "label": number % 2})
    return rows


def mixed_clips(count):
    with inputs.clips(2, count // 2)[0].open() as file:
        return list(csv.DictReader(file))


def train(rows, cache):
    with tempfile.TemporaryDirectory() as folder:
        options = listing("training", rows), "-o", Path(folder, "trained.model")
        return run(*STREAMER, "train", *options, env=os.environ | {"STREAMER_CACHE": cache})


def twice(title, rows):
    """Train with an empty cache, and then again with a few more clips."""
    decoding = run(sys.executable, "-c", BARE_DECODE, *(r["path"] for r in rows[:-LESSONS])).cpu
    with tempfile.TemporaryDirectory() as cache:
        first, again = train(rows[:-LESSONS], cache), train(rows, cache)
    row(
        title,
        f"{decoding:.1f}",
        f"{first.cpu:.1f} ({first.wall:.1f})",
        f"{first.cpu / decoding:.1f}×",
        f"{first.megabytes:.0f}",
        f"{again.cpu:.1f} ({again.wall:.1f})",
        f"{again.cpu / first.cpu:.2f}",
    )


def begin():
    train(camera_clips("640x360", 4), "off")  # for the kernels to be compiled
    header("Clips", "Decoding", "`train`", "Ratio", "MB", "With five more", "Share")


def scenes():
    """CPU seconds of `train` (and on the clock), with an empty cache, and again after five lessons."""
    begin()
    twice("ucsd-traffic: 254 at 320×240, 10 fps", index("ucsd-traffic"))
    for size in "640x360", "1280x720", "1920x1080":
        twice(f"60 at {size.replace('x', '×')}, 25 fps", camera_clips(size, 60))


def thousand():
    """The same, for clips drawn from three of the public sets."""
    begin()
    twice("1,000, mostly at 320×240", mixed_clips(1000))


def annotating():
    """CPU seconds of `score --annotate` (and on the clock), and of ffmpeg with the same encoder."""
    header("Footage", "ffmpeg", "`score --annotate`", "Ratio")
    trained, encoding = (
        model("ucsd-traffic"),
        ("-c:v", "libx264", "-preset", "superfast", "-crf", 26),
    )
    for size, seconds in ("640x360", 60), ("640x360", 600), ("1920x1080", 100):
        video, scaling = looped(camera(size), seconds), ("-vf", "scale='min(1280,iw)':-2")
        with tempfile.TemporaryDirectory() as folder:
            plain = run("ffmpeg", "-nostdin", "-i", video, *scaling, *encoding, f"{folder}/a.mp4")
            ours = run(*STREAMER, "score", video, "-m", trained, "--annotate", f"{folder}/b.mp4")
        costs = (f"{each.cpu:.1f} ({each.wall:.1f})" for each in (plain, ours))
        row(f"{size.replace('x', '×')}, {seconds} s", *costs, f"{ours.cpu / plain.cpu:.2f}×")


def stills():
    """CPU seconds of `score` with `pose`, and the windows whose time, track and label stay the same."""
    header("Footage", "Detecting always", "Only on a change", "Same windows")
    face, videos = DATA / "face-videos" / "default.wmv", {}
    for title, source in ("An empty room", inputs.BOTTLES), ("A still face", face):
        freezing = "-vf", "trim=start=1,loop=-1:1,setpts=N/25/TB,noise=alls=4:allf=t", "-r", 25
        path = CACHE / f"still-{source.stem}.mp4"
        videos[f"{title}, with noise"] = ffmpeg(
            "-i", source, *freezing, "-t", 20, *AS_A_CAMERA, path
        )
    videos["A moving face"] = ffmpeg("-i", face, *AS_A_CAMERA, CACHE / "moving-face.mp4")
    for title, video in videos.items():
        options, costs, windows = ("score", looped(video, 120), "-m", "pose", "-j", 1), [], []
        for program in [sys.executable, "-c", UNSPARING], STREAMER:
            with tempfile.TemporaryDirectory() as folder:
                costs.append(run(*program, *options, "-o", table := Path(folder, "a.csv")).cpu)
                rows = csv.DictReader(table.read_text().splitlines())
                windows.append({(each["end"], each["track"], each["label"]) for each in rows})
        same = f"{len(set.intersection(*windows))} of {max(map(len, windows))}"
        row(f"{title}, 120 s", *(f"{cost:.1f}" for cost in costs), same)


PARTS = [scenes, thousand, annotating, stills]
