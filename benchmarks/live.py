"""`watch` on many RTSP cameras at 640×360 and 25 fps. The server and its feed share the machine."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import ROOT, STREAMER, header, model, row, street
from streamer import subscribe

sys.path.append(str(ROOT / "tests"))
from support import RtspServer, running

CAMERAS = int(os.environ.get("CAMERAS", 32))
SECONDS = int(os.environ.get("SECONDS_WATCHED", 600))


@contextlib.contextmanager
def watching(count, *options):
    """The process and its events, once every camera is online."""
    with tempfile.TemporaryDirectory() as name, RtspServer(folder := Path(name)) as server:
        for path in range(4):
            server.publish(str(path), street("640x360", 900))
            time.sleep(2.5)  # spreads the key frames, which are 10 s apart
        tables = (
            f'[[cameras]]\nname = "{n}"\nurl = "{server.url(str(n % 4))}"\n' for n in range(count)
        )
        (config := folder / "cameras.toml").write_text("".join(tables))
        endpoint = f"ipc://{folder}/events"
        command = (
            *STREAMER,
            "watch",
            "--config",
            config,
            "-m",
            model("ucf101-9"),
            "--publish",
            endpoint,
            "-q",
            *options,
        )
        with (
            running(command, stderr=subprocess.DEVNULL) as process,
            subscribe(endpoint, timeout=120) as events,
        ):
            online = set()
            while len(online) < count:
                if getattr(event := next(events), "state", None) == "online":
                    online.add(event.source)
            yield psutil.Process(process.pid), events, server
            process.terminate()
            start = time.perf_counter()
            process.wait()
            print(f"\nSIGTERM ended {count} cameras in {time.perf_counter() - start:.1f} s.\n")


def usage(process):
    """CPU seconds and proportional megabytes of the whole family."""
    family = [process, *process.children()]
    return sum(sum(p.cpu_times()[:2]) for p in family), sum(
        p.memory_full_info().pss for p in family
    ) / 1e6


def listen(events, seconds):
    """Delays in seconds, and each camera's windows and reported gaps."""
    delays, spans, deadline = [], defaultdict(list), time.monotonic() + seconds
    while time.monotonic() < deadline:
        if (event := next(events)).kind == "window":
            delays.append(time.time() - datetime.fromisoformat(event.time).timestamp())
        if event.kind == "window" or (getattr(event, "state", None) == "dropped" and event.end):
            spans[event.source].append((event.start, event.end, event.kind))
    return np.array(delays), spans


def cameras():
    """CAMERAS cameras for SECONDS_WATCHED seconds, with the `fast` recipe."""
    with watching(CAMERAS) as (process, events, _):
        listen(events, 12)
        (cpu, before), (delays, spans), (later, after) = (
            usage(process),
            listen(events, SECONDS),
            usage(process),
        )
        captures = [p for p in process.children() if "capture" in str(p.cmdline())]
        header(
            "Cameras",
            "Seconds",
            "Windows",
            "Gaps",
            "Delay: median, 99%, worst (ms)",
            "Cores used",
            "MB: start, end",
            "MB a capture",
        )
        gaps = sum(kind == "status" for each in spans.values() for *_, kind in each)
        delay = ", ".join(f"{1000 * each:.0f}" for each in np.quantile(delays, [0.5, 0.99, 1]))
        each = np.mean([p.memory_full_info().pss for p in captures]) / 1e6
        row(
            CAMERAS,
            SECONDS,
            len(delays),
            gaps,
            delay,
            f"{(later - cpu) / SECONDS:.2f}",
            f"{before:.0f}, {after:.0f}",
            f"{each:.0f}",
        )


def overload():
    """CAMERAS cameras, squeezed by busy loops onto a third of the CPU that they need."""
    with watching(CAMERAS) as (process, events, _), contextlib.ExitStack() as hogs:
        listen(events, 10)
        cpu = usage(process)[0]
        listen(events, 5)
        needed = (usage(process)[0] - cpu) / 5
        busy = 1 - needed / 3 / (cores := psutil.cpu_count()) - 0.05
        loop = f"import os, time\nos.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))\nwhile True:\n end = time.monotonic() + {busy / 100}\n while time.monotonic() < end: pass\n time.sleep({(1 - busy) / 100})"
        for core in range(cores):
            hogs.enter_context(
                running(
                    [
                        "timeout",
                        "--foreground",
                        "100",
                        "taskset",
                        "-c",
                        core,
                        sys.executable,
                        "-c",
                        loop,
                    ]
                )
            )
        cpu = usage(process)[0]
        delays, spans = listen(events, 60)
        given = (usage(process)[0] - cpu) / 60
        for hog in [
            p for p in psutil.Process().children(recursive=True) if "SCHED_FIFO" in str(p.cmdline())
        ]:
            hog.kill()
        holes = sum(b[0] > a[1] + 0.06 for each in spans.values() for a, b in pairwise(each))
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


def memory():
    """Proportional megabytes of four cameras with a journal, every ten minutes of an hour."""
    with (
        tempfile.TemporaryDirectory() as journal,
        watching(4, "--journal", journal) as (process, events, _),
    ):
        listen(events, 20)
        header("Minute", "MB")
        for minute in range(0, 61, 10):
            listen(events, 600 if minute else 0)
            row(minute, f"{usage(process)[1]:.1f}")


PARTS = [cameras, overload, memory]
