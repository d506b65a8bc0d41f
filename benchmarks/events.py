"""Receiving events through `subscribe`, live and from a journal."""

import json
import tempfile
import time
from collections import deque
from contextlib import closing
from datetime import datetime
from pathlib import Path
from timeit import timeit

import numpy as np
import zmq

from benchmarks.harness import header, row
from streamer import subscribe
from streamer.events.endpoints import connected
from streamer.events.types import Numbering, Window, timestamp
from streamer.events.writers import json_line
from streamer.sinks.journal import Journal, JournalFiles
from streamer.sinks.publisher import Publisher


def _window(n_classes):
    scores = {f"class {number}": 0.0123 for number in range(n_classes)}
    fields = {"task": "scene", "model": "a@3fa2c1", "start": 0, "end": 2, "time": timestamp(1e9)}
    return Window(source="gate", label="class 0", score=0.5, scores=scores, **fields)


def replaying():
    """Microseconds for each event of a journal, beside reading its files with `json.loads`."""
    header("Events", "The files", "`subscribe(since=…)`")
    for count in 20_000, 200_000:
        with tempfile.TemporaryDirectory() as name, Publisher(f"ipc://{name}/events") as publisher:
            numbering, window = Numbering(), _window(2)
            with closing(JournalFiles(Path(name), 1 << 30)) as files:
                for _ in range(count):
                    files.append(json_line(numbering.stamp(window)))
            start = time.perf_counter()
            for path in Path(name).glob("*.jsonl"):
                deque(map(json.loads, path.read_text().splitlines()), 0)
            plain = time.perf_counter() - start
            with (
                closing(Journal(Path(name), 1 << 30, publisher)),
                subscribe(publisher.endpoint, since=datetime(2000, 1, 1)) as events,
            ):
                time.sleep(0.5)
                publisher.send(numbering.stamp(window))  # replay waits for one live event
                ours = timeit(events.__next__, number=count)
        row(f"{count:,}", *(f"{1e6 * each / count:.1f}" for each in (plain, ours)))


def subscribing():
    """Microseconds for each of 10,000 waiting events, beside plain pyzmq with `json.loads`."""
    header("Classes", "pyzmq", "`subscribe`", "Faster by")
    for n_classes in 2, 200:
        window = _window(n_classes)
        with Publisher("tcp://127.0.0.1:*") as publisher:
            plain = connected(zmq.SUB, publisher.endpoint, None)
            plain.subscribe(b"")
            with plain, subscribe(publisher.endpoint) as events:
                time.sleep(0.5)
                readers = lambda plain=plain: json.loads(plain.recv_multipart()[1]), events.__next__
                numbering, rounds = Numbering(), []
                for _ in range(3):
                    for _ in range(10_000):
                        publisher.send(numbering.stamp(window))
                    time.sleep(0.5)
                    rounds.append([timeit(reader, number=10_000) * 100 for reader in readers])
        peer, ours = np.min(rounds, axis=0)
        row(n_classes, f"{peer:.1f}", f"{ours:.1f}", f"{peer / ours:.1f}×")


PARTS = [replaying, subscribing]
