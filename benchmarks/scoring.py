"""What `score` and `train` cost, as whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import mean
from unittest.mock import patch

import av

from benchmarks.harness import (
    BARE_DECODE,
    CACHE,
    DATA,
    ROOT,
    STREAMER,
    best_time,
    ffmpeg,
    header,
    index,
    model,
    percent,
    row,
    run,
    street,
)
from streamer import Model
from streamer.video import files


def least_cpu(*commands):
    """Of three runs each, taken in turn, since a shared machine's speed drifts."""
    rounds = [[run(*command, cwd=ROOT).cpu for command in commands] for _ in range(3)]
    return list(map(min, *rounds))


def against_decoding():
    """CPU seconds of `score` beside a bare PyAV decode loop."""
    header("Footage", "Decoding", "`score --jobs 1`", "Ratio", "`score`", "Ratio")
    for size, seconds in ("1920x1080", 240), ("640x360", 900), ("176x144", 1800):
        video = street(size, seconds)
        command = *STREAMER, "score", video, "--model", model("ucf101-9")
        bare, *costs = least_cpu(
            (sys.executable, "-c", BARE_DECODE, video), (*command, "--jobs", 1), command
        )
        cells = (cell for cost in costs for cell in (f"{cost:.1f}", f"{cost / bare:.2f}×"))
        row(f"{size}, {seconds // 60} min", f"{bare:.1f}", *cells)


def against_libraries():
    """CPU milliseconds per second of 640×360 video, start-up aside, beside the assembled recipe."""
    # The assembled recipe has the three channels of `fast`, and no moving regions.
    text = (ROOT / "configs" / "fast.toml").read_text()
    (recipe := CACHE / "channels.toml").write_text(text[text.index("[[channels]]") :])
    trained = model("ucf101-9", recipe)

    def slope(command, short, long):
        costs = least_cpu(*(command(street("640x360", length)) for length in (short, long)))
        return 1000 * (costs[1] - costs[0]) / (long - short)

    bare = slope(lambda video: (sys.executable, "-c", BARE_DECODE, video), 2, 240)
    ours = slope(lambda video: (*STREAMER, "score", video, "-m", trained, "-j", 1), 2, 240)
    peer = slope(
        lambda video: (sys.executable, "-m", "benchmarks.peer_recipe", video, trained), 2, 60
    )
    header("", "OpenCV, scikit-image, pyRiemann", "streamer", "Faster by")
    for name, floor in ("In all", 0), ("Beyond decoding", bare):
        row(
            name,
            f"{peer - floor:.1f}",
            f"{ours - floor:.1f}",
            f"{(peer - floor) / (ours - floor):.1f}×",
        )


def deblocking():
    """Labels and scores without the decoder's loop filter, beside those with it."""
    header("Footage", "Windows", "Same label", "Scores differ by: mean", "Most")
    for data_set in "street-fights", "ucsd-traffic":
        trained, paths = Model.load(model(data_set)), [each["path"] for each in index(data_set)]
        (joined := CACHE / "joined.txt").write_text("".join(f"file '{p}'\n" for p in paths[::12]))
        for size in "640x360", "1280x720":
            scaling = "-vf", f"scale={size},setsar=1,fps=25", "-an", "-preset", "veryfast", "-bf", 0
            clip = CACHE / f"{data_set}-{size}.mp4"
            ffmpeg("-f", "concat", "-safe", 0, "-i", joined, *scaling, clip)
            without = list(trained.score(clip))
            with patch.object(files, "spare_deblocking"):
                pairs = list(zip(without, trained.score(clip), strict=True))
            gaps = [
                max(abs(a.scores[name] - b.scores[name]) for name in a.scores) for a, b in pairs
            ]
            same = percent(mean(a.label == b.label for a, b in pairs))
            row(f"{data_set}, {size}", len(pairs), same, f"{mean(gaps):.3f}", f"{max(gaps):.3f}")


_QUARTERS = "[0, 0, 0.5, 0.5]", "[0.5, 0, 0.5, 0.5]", "[0, 0.5, 0.5, 0.5]", "[0.5, 0.5, 0.5, 0.5]"


def zones():
    """CPU seconds of `score --jobs 1` on a minute of 1080p, whole and as four zones."""
    video, trained = street("1920x1080", 60), model("ucf101-9")
    tables = (f'{{ name = "{n}", crop = {crop} }}' for n, crop in enumerate(_QUARTERS))
    (config := CACHE / "zones.toml").write_text(
        f'models = "{trained}"\n[[cameras]]\nname = "a"\nurl = 0\nzones = [{", ".join(tables)}]'
    )
    command = *STREAMER, "score", video, "--jobs", 1
    whole, four = least_cpu((*command, "--model", trained), (*command, "--config", config))
    header("The whole picture", "Four zones", "Ratio")
    row(f"{whole:.1f}", f"{four:.1f}", f"{four / whole:.2f}×")


def own_frames():
    """CPU of `Model.score` on RGB frames that are in memory, beside that on their file."""
    trained = Model.load(model("ucf101-9"))
    header("Footage", "The file, ms a second", "Its frames", "Ratio")
    for size, seconds in ("1920x1080", 10), ("640x360", 60), ("176x144", 60):
        video = street(size, seconds)
        frames = [frame.to_ndarray(format="rgb24") for frame in av.open(video).decode(video=0)]
        ways = partial(trained.score, video), partial(trained.score, frames, 25)
        filed, pushed = (best_time(lambda way=way: list(way()), 2) for way in ways)
        costs = (f"{1000 * cost / seconds:.1f}" for cost in (filed, pushed))
        row(size, *costs, f"{pushed / filed:.2f}×")


def _first_label(**environment):
    command = [*STREAMER, "score", street("640x360", 900), "--model", model("ucf101-9")]
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | environment
    ) as process:
        process.stdout.readline()
        process.kill()
        return time.perf_counter() - start


def waiting():
    """Seconds on the clock."""
    header("Wait", "Seconds")
    row("`--help`", f"{min(run(*STREAMER, '--help').wall for _ in range(5)):.2f}")
    row("First label of `score`", f"{min(_first_label() for _ in range(3)):.1f}")
    with tempfile.TemporaryDirectory() as empty:
        row("The same, compiling every kernel", f"{_first_label(NUMBA_CACHE_DIR=empty):.1f}")
    training = run(
        *STREAMER, "train", DATA / "ucsd-traffic", "-o", CACHE / "ucsd-traffic-fast.model"
    )
    row(
        "`train` on ucsd-traffic (22 min of video, 4 folds and the final fit)",
        f"{training.wall:.0f}",
    )


PARTS = [against_decoding, deblocking, against_libraries, zones, own_frames, waiting]
