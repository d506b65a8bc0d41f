"""Data, footage, clocks and tables for the benchmarks."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("STREAMER_DATA", ROOT.parent / "shared" / "data")).resolve()
CACHE = Path(os.environ.get("STREAMER_BENCHMARK_CACHE", ROOT / ".benchmarks"))
"""Footage and models that are slow to make. Empty it after changing a recipe."""
STREAMER = [sys.executable, str(ROOT / "run.py")]
SCENE_SETS = ["ucsd-traffic", "ucf101-9", "cctv-fights"]
MEASURED_SETS = [*SCENE_SETS, "street-fights"]
"""The sets that accuracy is measured on. Speed is measured on the first three."""
TABLES = []
"""The lines of each table that the running benchmark has printed."""

BARE_DECODE = """
import av, sys
for path in sys.argv[1:]:
    for frame in av.open(path).decode(video=0): pass
"""
_METER = """
import resource, subprocess, sys, time
start, code = time.perf_counter(), subprocess.call(sys.argv[2:])
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
open(sys.argv[1], "w").write(f"{wall} {sum(used[:2])} {used.ru_maxrss / 1e3}")
sys.exit(code)
"""
"""A small parent, since a child's peak memory starts from its parent's."""

os.environ.setdefault("STREAMER_CACHE", "off")  # or a second `train` would find its clips described
CACHE.mkdir(parents=True, exist_ok=True)


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """At the peak of the largest process."""
    output: str


def run(*command, **options):
    """Run a program, counting the CPU time of it and all its children."""
    with tempfile.NamedTemporaryFile("r") as figures:
        arguments = [sys.executable, "-S", "-c", _METER, figures.name, *map(str, command)]
        done = subprocess.run(arguments, capture_output=True, text=True, **options)
        if done.returncode:
            sys.exit(done.stderr)
        return Cost(*map(float, figures.read().split()), done.stdout)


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


def looped(clip, seconds):
    copy = clip.with_stem(f"{clip.stem}-{seconds}")
    return ffmpeg("-stream_loop", -1, "-i", clip, "-t", seconds, "-c", "copy", copy)


def street(size, seconds):
    """The `vtest` clip, scaled and looped: 25 fps, libx264 veryfast, and like a camera no B-frames."""
    source, scaling = DATA / "camera-videos" / "vtest.mp4", f"scale={size},fps=25"
    encoding = "-an", "-c:v", "libx264", "-preset", "veryfast", "-bf", 0
    return looped(ffmpeg("-i", source, "-vf", scaling, *encoding, CACHE / f"{size}.mp4"), seconds)


def model(data_set, recipe="fast"):
    if not (path := CACHE / f"{data_set}-{Path(recipe).stem}.model").exists():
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
    _line("| " + " | ".join(map(str, cells)) + " |")


def header(*names):
    TABLES.append([])
    row(*names)
    _line("|" + "---|" * len(names))


def _line(text):
    TABLES[-1].append(text + "\n")
    print(text, flush=True)


def percent(fraction):
    return "–" if fraction is None else f"{100 * fraction:.1f}"
