"""`watch` on many RTSP cameras at 640×360 and 25 fps. The server and its feed share the machine."""

import contextlib
import signal
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from benchmarks.feeds import cpu_seconds, family, listen, megabytes, watching
from benchmarks.harness import CACHE, ROOT, STREAMER, header, model, row, run, street
from streamer.cli import footage

sys.path.append(str(ROOT / "tests"))
from support import RtspServer, running
from watching import Watch

CAMERAS = 32

REAL_TIME = "import os; os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))"
HOG = f"""
{REAL_TIME}
import sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
for _ in range(7000):
    end = time.monotonic() + float(sys.argv[2]) / 100
    while time.monotonic() < end:
        pass
    time.sleep((1 - float(sys.argv[2])) / 100)
"""


def scoring_cost(*options, recipe="fast"):
    """The CPU seconds that `score` takes for each second of the footage, less its start-up."""
    command = *STREAMER, "score", "-m", model("ucf101-9", recipe), "--jobs", 1, *options
    _, short, long = (run(*command, street("640x360", length)).cpu for length in (4, 4, 404))
    return (long - short) / 400


def load(count, settling, seconds, scoring, *options, recipe="fast"):
    """Print how `count` cameras fare. `scoring` is what `score` takes for a second of one."""
    with watching(count, *options, recipe=recipe) as (process, events, start_up, gaps):
        _, early = listen(events, settling)
        cpu, began = cpu_seconds(process), time.monotonic()
        delays, spans = listen(events, seconds)
        cores = (cpu_seconds(process) - cpu) / (time.monotonic() - began)
        captures = [each for each in family(process) if "capture" in each.name()]
        memory = f"{megabytes(family(process)) / count:.1f}, {megabytes(captures) / count:.1f}"
    gaps += sum(
        kind == "status" for each in (*early.values(), *spans.values()) for *_, kind in each
    )
    header(
        "Cameras",
        "All labelled after (s)",
        "Windows",
        "Gaps",
        "Delay: median, 99%, worst (ms)",
        "Cores used",
        "Beside `score`",
        "MB a camera: in all, its capture",
    )
    delay = ", ".join(f"{1000 * each:.0f}" for each in np.quantile(delays, [0.5, 0.99, 1]))
    ratio = f"{cores / count / scoring:.2f}×"
    row(count, f"{start_up:.0f}", len(delays), gaps, delay, f"{cores:.2f}", ratio, memory)


def cameras(count=100, seconds=90):
    """A hundred cameras, with the `fast` recipe."""
    load(count, 2, seconds, scoring_cost())


def more_cameras():
    """The same with 128."""
    cameras(128)


def everything(count=CAMERAS, seconds=45):
    """CAMERAS cameras with `accurate`, `anomaly`, a rule and a history, once `anomaly` has learned."""
    options = "-m", "anomaly", "--alert", "anomaly"
    with tempfile.TemporaryDirectory() as history:
        scoring = scoring_cost(*options, recipe="accurate")
        load(count, 30, seconds, scoring, *options, "--history", history, recipe="accurate")


def neighbours(count=100):
    """What the other cameras suffer in the 20 s after a fault in one camera's process."""
    with watching(count) as (process, events, *_):
        header("Fault", "Others' gaps", "Their delay: 99%, worst (ms)", "It is labelled again")
        for name, number in ("0", signal.SIGKILL), ("1", signal.SIGSTOP):
            title = ["streamer", "capture", name]
            victim = next(p for p in family(process) if " ".join(p.cmdline()).split() == title)
            listen(events, 2)
            victim.send_signal(number)
            delays, spans = listen(events, 20)
            kinds = [kind for *_, kind in spans.pop(name)]
            gaps = sum(kind == "status" for each in spans.values() for *_, kind in each)
            delay = ", ".join(f"{1000 * each:.0f}" for each in np.quantile(delays, [0.99, 1]))
            row(number.name, gaps, delay, "yes" if "status" in kinds[:-1] else "no")


def overload():
    """CAMERAS cameras, squeezed by busy loops onto a third or less of the CPU that they need."""
    if subprocess.run([sys.executable, "-c", REAL_TIME], capture_output=True).returncode:
        print("Skipped: real-time busy loops need root.")
        return
    with watching(CAMERAS) as (process, events, *_):
        listen(events, 10)
        cpu, _ = cpu_seconds(process), psutil.cpu_percent()
        listen(events, 5)
        needed = (cpu_seconds(process) - cpu) / 5
        cores = psutil.cpu_count()
        others = psutil.cpu_percent() / 100 * cores - needed
        share = 1 - (needed + others) / 3.5 / cores - 0.03
        # Read outside the squeeze: under it, reading takes seconds, which would count as delay.
        cpu = cpu_seconds(process)
        with contextlib.ExitStack() as hogs:
            for core in range(cores):
                hogs.enter_context(running([sys.executable, "-c", HOG, core, share]))
            delays, spans = listen(events, 60)
        given = (cpu_seconds(process) - cpu) / 60
        holes = sum(
            b[0] > a[1] + 0.06 for each in spans.values() for a, b in pairwise(sorted(each))
        )
        counts = [sum(kind == "window" for *_, kind in spans[str(n)]) for n in range(CAMERAS)]
        header(
            "Cores needed",
            "Cores had",
            "Windows kept",
            "Per camera: least, median, most",
            "Worst delay (s)",
            "Unreported gaps",
        )
        fairness = ", ".join(f"{each:.0f}" for each in np.quantile(counts, [0, 0.5, 1]))
        row(
            f"{needed:.2f}",
            f"{given:.2f}",
            f"{len(delays) / CAMERAS / 60:.0%}",
            fairness,
            f"{delays.max():.2f}",
            holes,
        )


def recovery():
    """Seconds until the next label, with a key frame each second."""
    footage.write_clip(clip := CACHE / "rain.mp4", [("rain", 3)], seed=0)
    with tempfile.TemporaryDirectory() as name, RtspServer(folder := Path(name)) as server:
        server.publish("cam", clip)
        with Watch(folder, model("ucf101-9"), {"cam": server.url("cam")}).started() as watch:

            def server_killed():
                server.close()
                time.sleep(6)
                server.start().publish("cam", clip)

            def server_frozen():
                server.process.send_signal(signal.SIGSTOP)
                time.sleep(8)
                server.process.send_signal(signal.SIGCONT)

            faults = {
                "Server killed, from its return": server_killed,
                "Server frozen, from its thaw": server_frozen,
            }
            for role in "capture", "encoder":
                faults[f"SIGKILL of {role}"] = lambda role=role: watch.child(role).kill()
                faults[f"SIGSTOP of {role}"] = lambda role=role: watch.child(role).suspend()
            header("Fault", "Seconds")
            for title, cause in faults.items():
                watch.expect("cam", kind="window")
                cause()
                start = time.monotonic()
                watch.expect("cam", kind="window")
                row(title, f"{time.monotonic() - start:.1f}")


def memory():
    """Private megabytes of four cameras with a journal, through an hour."""
    with (
        tempfile.TemporaryDirectory() as journal,
        watching(4, "--journal", journal) as (process, events, *_),
    ):
        minutes, sizes = range(0, 61, 10), []
        for minute in minutes:
            listen(events, 600 if minute else 20)
            # Not PSS: the share of a library moves as other programs come and go.
            sizes.append(sum(map(_anonymous_bytes, family(process))) / 1e6)
        header("Minute", *minutes)
        row("MB", *(f"{each:.1f}" for each in sizes))


def _anonymous_bytes(process):
    return sum(region.anonymous for region in process.memory_maps())


PARTS = [cameras, more_cameras, everything, neighbours, overload, recovery, memory]
