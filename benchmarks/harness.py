"""Data, footage, clocks and tables for the benchmarks."""

import csv
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("STREAMER_DATA", ROOT.parent / "shared" / "data")).resolve()
CACHE = Path(os.environ.get("STREAMER_BENCHMARK_CACHE", ROOT / ".benchmarks"))
"""Footage and models that are slow to make. Empty it after changing a recipe."""
STREAMER = [sys.executable, str(ROOT / "run.py")]
SCENE_SETS = ["ucsd-traffic", "ucf101-9", "cctv-fights"]

CACHE.mkdir(parents=True, exist_ok=True)


class Cost(NamedTuple):
    wall: float
    cpu: float
    output: str


def run(*command, **options):
    """Run a program, counting the CPU time of it and all its children."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(wall, sum(after[:2]) - sum(before[:2]), done.stdout)


def best_time(function, seconds=0.5):
    """The least time of a call, over as many as fit, after one to warm up."""
    function()
    times = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def ffmpeg(*arguments):
    if not arguments[-1].exists():
        run("ffmpeg", "-v", "error", "-nostdin", *arguments)
    return arguments[-1]


def street(size, seconds):
    """The `vtest` clip, scaled and looped: 25 fps, libx264 veryfast."""
    source, scaling = DATA / "camera-videos" / "vtest.mp4", f"scale={size},fps=25"
    once = ffmpeg(
        "-i",
        source,
        "-vf",
        scaling,
        "-an",
        "-c:v",
        "libx264",
        "-preset",
        "veryfast",
        CACHE / f"{size}.mp4",
    )
    return ffmpeg(
        "-stream_loop", -1, "-i", once, "-t", seconds, "-c", "copy", CACHE / f"{size}-{seconds}.mp4"
    )


def model(data_set, recipe="fast"):
    if not (path := CACHE / f"{data_set}-{recipe}.model").exists():
        run(*STREAMER, "train", DATA / data_set, "--recipe", recipe, "-o", path)
    return path


def evaluate(data, *options):
    return json.loads(run(*STREAMER, "evaluate", data, "--json", *options).output)


def index(data_set):
    """The rows of a data set's index, with whole paths."""
    with (DATA / data_set / "index.csv").open() as file:
        return [row | {"path": DATA / data_set / row["path"]} for row in csv.DictReader(file)]


def listing(name, rows):
    with (path := CACHE / f"{name}.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names):
    row(*names)
    print("|" + "---|" * len(names))


def percent(fraction):
    return "–" if fraction is None else f"{100 * fraction:.1f}"
