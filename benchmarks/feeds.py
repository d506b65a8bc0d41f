"""Running `watch` on RTSP feeds, listening to it, and reading what its processes use."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.harness import ROOT, STREAMER, model, street
from streamer import subscribe

sys.path.append(str(ROOT / "tests"))
from support import RtspServer, running


class Session(NamedTuple):
    process: psutil.Process
    events: Iterator
    start_up: float
    """Seconds from the command until every camera had a label."""
    early_gaps: int
    """The gaps that were reported in that time."""


@contextlib.contextmanager
def watching(count, *options, recipe="fast", tables=""):
    """A `watch` whose cameras have all had a label. `tables` end the config."""
    clip, model_file = street("640x360", 900), model("ucf101-9", recipe)
    with tempfile.TemporaryDirectory() as name, RtspServer(folder := Path(name)) as server:
        for path in range(4):
            server.publish(str(path), clip)
            time.sleep(2.5)  # spreads the key frames, which are 10 s apart
        cameras = (
            f'[[cameras]]\nname = "{n}"\nurl = "{server.url(str(n % 4))}"\n' for n in range(count)
        )
        (config := folder / "cameras.toml").write_text(
            'state = "state"\n' + "".join(cameras) + tables
        )
        endpoint, began = f"ipc://{folder}/events", time.monotonic()
        options = "--config", config, "-m", model_file, "--publish", endpoint, "-q", *options
        with (
            running([*STREAMER, "watch", *options], stderr=subprocess.DEVNULL) as process,
            subscribe(endpoint, timeout=120) as events,
        ):
            labelled, gaps = set(), 0
            while len(labelled) < count:
                if (event := next(events)).kind == "window":
                    labelled.add(event.source)
                gaps += _is_gap(event)
            yield Session(psutil.Process(process.pid), events, time.monotonic() - began, gaps)
            process.terminate()
            process.wait()


def _is_gap(event):
    return getattr(event, "state", None) == "dropped" and event.end is not None


def family(process):
    return [process, *process.children(recursive=True)]


def cpu_seconds(process):
    return sum(sum(member.cpu_times()[:2]) for member in family(process))


def megabytes(processes):
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def listen(events, seconds):
    """Delays in seconds, and each camera's windows and reported gaps."""
    delays = []
    spans = defaultdict(list)
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if (event := next(events)).kind == "window":
            delays.append(time.time() - datetime.fromisoformat(event.time).timestamp())
        if event.kind == "window" or _is_gap(event):
            spans[event.source].append((event.start, event.end, event.kind))
    return np.array(delays), spans
