"""`watch` on many RTSP cameras at 640×360 and 25 fps. The server and its feed share the machine."""

import contextlib
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import psutil

from benchmarks.harness import CACHE, ROOT, STREAMER, header, model, row, street
from streamer import subscribe
from streamer.cli import footage

sys.path.append(str(ROOT / "tests"))
from support import RtspServer, free_port, running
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


@contextlib.contextmanager
def watching(count, *options, tables=""):
    """The process and its events, once every camera is online. `tables` end the config."""
    with tempfile.TemporaryDirectory() as name, RtspServer(folder := Path(name)) as server:
        for path in range(4):
            server.publish(str(path), street("640x360", 900))
            time.sleep(2.5)  # spreads the key frames, which are 10 s apart
        cameras = (
            f'[[cameras]]\nname = "{n}"\nurl = "{server.url(str(n % 4))}"\n' for n in range(count)
        )
        (config := folder / "cameras.toml").write_text("".join(cameras) + tables)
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
            process.wait()


def usage(process):
    """CPU seconds and proportional megabytes of the whole family."""
    family = [process, *process.children()]
    return sum(sum(p.cpu_times()[:2]) for p in family), sum(
        p.memory_full_info().pss for p in family
    ) / 1e6


def listen(events, seconds):
    """Delays in seconds, and each camera's windows and reported gaps."""
    delays = []
    spans = defaultdict(list)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if (event := next(events)).kind == "window":
            delays.append(time.time() - datetime.fromisoformat(event.time).timestamp())
        if event.kind == "window" or (getattr(event, "state", None) == "dropped" and event.end):
            spans[event.source].append((event.start, event.end, event.kind))
    return np.array(delays), spans


def cameras():
    """Ever more cameras, with the `fast` recipe."""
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
    for count, seconds in (CAMERAS, 600), (48, 60), (64, 60):
        with watching(count) as (process, events, _):
            listen(events, 12)
            cpu, before = usage(process)
            listen(events, 2)  # events that queued while the usage was read
            delays, spans = listen(events, seconds)
            later, after = usage(process)
            captures = [p for p in process.children() if "capture" in str(p.cmdline())]
            row(
                count,
                seconds,
                len(delays),
                sum(kind == "status" for each in spans.values() for *_, kind in each),
                ", ".join(f"{1000 * each:.0f}" for each in np.quantile(delays, [0.5, 0.99, 1])),
                f"{(later - cpu) / (seconds + 2):.2f}",
                f"{before:.0f}, {after:.0f}",
                f"{np.mean([p.memory_full_info().pss for p in captures]) / 1e6:.0f}",
            )


def overload():
    """CAMERAS cameras, squeezed by busy loops onto a third or less of the CPU that they need."""
    if subprocess.run([sys.executable, "-c", REAL_TIME], capture_output=True).returncode:
        print("Skipped: real-time busy loops need root.")
        return
    with watching(CAMERAS) as (process, events, _):
        listen(events, 10)
        cpu, _ = usage(process)[0], psutil.cpu_percent()
        listen(events, 5)
        needed = (usage(process)[0] - cpu) / 5
        cores = psutil.cpu_count()
        others = psutil.cpu_percent() / 100 * cores - needed
        share = 1 - (needed + others) / 3.5 / cores - 0.03
        # Read outside the squeeze: under it, reading takes seconds, which would count as delay.
        cpu = usage(process)[0]
        with contextlib.ExitStack() as hogs:
            for core in range(cores):
                hogs.enter_context(running([sys.executable, "-c", HOG, core, share]))
            delays, spans = listen(events, 60)
        given = (usage(process)[0] - cpu) / 60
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
        watching(4, "--journal", journal) as (process, events, _),
    ):
        minutes, megabytes = range(0, 61, 10), []
        for minute in minutes:
            listen(events, 600 if minute else 20)
            # Not PSS: the share of a library moves as other programs come and go.
            family = [process, *process.children()]
            megabytes.append(sum(_anonymous_bytes(member) for member in family) / 1e6)
        header("Minute", *minutes)
        row("MB", *(f"{each:.1f}" for each in megabytes))


def _anonymous_bytes(process):
    return sum(region.anonymous for region in process.memory_maps())


def dashboard():
    """Cores used by 8 cameras, with the dashboard unseen and with all eight tiles in view."""
    url = f"http://127.0.0.1:{(port := free_port())}/api/state"
    body = json.dumps({"cameras": list("01234567")}).encode()
    with watching(8, "--web", f"127.0.0.1:{port}") as (process, events, _):
        listen(events, 5)
        costs = np.zeros(2)
        for is_open in (False, True) * 3:
            before, start = usage(process)[0], time.monotonic()
            for _ in range(8):  # what the page does
                if is_open:
                    urlopen(Request(url, body, {"Content-Type": "application/json"})).read()
                time.sleep(0.75)
            costs[int(is_open)] += (usage(process)[0] - before) / (time.monotonic() - start) / 3
        header("Closed", "Open", "Added")
        row(f"{costs[0]:.3f}", f"{costs[1]:.3f}", f"{costs[1] / costs[0] - 1:.0%}")


PARTS = [cameras, overload, dashboard, recovery, memory]
