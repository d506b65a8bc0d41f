"""What alerts and the history cost. The cameras are those of `benchmarks.live`."""

import contextlib
import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np

from benchmarks.feeds import cpu_seconds, listen, watching
from benchmarks.harness import best_time, header, model, row
from benchmarks.live import CAMERAS
from streamer import Model
from streamer.events.segments import Smoother
from streamer.events.types import Alert, Window
from streamer.history.folder import HistoryFolder
from streamer.history.queries import open_history
from streamer.history.schema import Entry, connect
from streamer.history.writing import HistoryWriter

DAY, DAYS = 86400, 30


def _rules(keys, suffix=""):
    """A rule for each class of the cameras' model."""
    labels = Model.load(model("ucf101-9")).classes
    return "".join(
        f'[[alerts]]\nname = "{label}{suffix}"\nlabel = "{label}"\n{keys}\n'
        for label in [*labels, "unknown"]
    )


@contextlib.contextmanager
def _recording(count, rules):
    with (
        tempfile.TemporaryDirectory() as folder,
        watching(count, "--history", folder, tables=rules) as (process, events, *_),
    ):
        yield process, events


def delay():
    """Milliseconds until a subscriber has an alert, with CAMERAS cameras and a history."""
    # Rules that fire one after another give a steady stream of alerts, each with clips to save.
    rules = "".join(_rules(f"above = 0\nlasting = {n}", f" {n}") for n in (0, 10, 25, 40))
    header("Alerts", "After its window: median, worst", "After its last frame: median, worst")
    with _recording(CAMERAS, rules) as (_, events):
        arrivals, delays = {}, []
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            event, now = next(events), time.time()
            if isinstance(event, Window):
                arrivals[event.source] = now
            elif isinstance(event, Alert) and event.end is None and event.source in arrivals:
                frame = datetime.fromisoformat(event.time).timestamp()
                delays.append((now - arrivals[event.source], now - frame))
    medians, worst = 1000 * np.median(delays, axis=0), 1000 * np.max(delays, axis=0)
    row(len(delays), *(f"{a:.1f}, {b:.1f}" for a, b in zip(medians, worst, strict=True)))


def cpu():
    """Cores used by CAMERAS cameras, with a history and ten budgeted rules that do not fire."""
    _compare('per_day = 10\nlasting = "1h"')


def cpu_in_alarm():
    """The same while every camera raises an alert and has its clip saved."""
    _compare("above = 0")


def _compare(keys):
    def cores(process, events):
        listen(events, 8)
        before, start = cpu_seconds(process), time.monotonic()
        listen(events, 30)
        return (cpu_seconds(process) - before) / (time.monotonic() - start)

    with watching(CAMERAS) as (process, events, *_):
        plain = cores(process, events)
    with _recording(CAMERAS, _rules(keys)) as (process, events):
        recording = cores(process, events)
    header("Without", "With", "Added")
    row(f"{plain:.3f}", f"{recording:.3f}", f"{recording / plain - 1:.1%}")


def _one_day():
    """A window a second, whose label changes about every 40 s, and an alert every 15 minutes."""
    rng, smoother = np.random.default_rng(0), Smoother()
    scores = rng.uniform(0.4, 1, DAY).round(4).tolist()
    labels = np.cumsum(rng.random(DAY) < 1 / 40) % 3
    common = {"source": "0", "time": None, "task": "scene", "model": "street@3fa2c1"}
    for start, (label, score) in enumerate(zip(labels, scores, strict=True)):
        seen = {"start": start, "end": start + 2, "label": "abc"[label], "score": score}
        yield (window := Window(**common, **seen, scores={}))
        yield from (each for each in smoother.follow(window) if each.end is not None)
        if start % 900 == 0:
            yield Alert(**common, **seen, id=str(start), rule="r")


def _fill(folder):
    """Store one day as `watch` would, and copy it to every camera and day in the order of time."""
    with connect(folder, create=True) as database, database:
        writer, due = HistoryWriter(folder, database), []
        for event in _one_day():
            due.append(Entry(0, event))
            if isinstance(event, Window) and event.end % 300 == 1:
                writer.add_live(due)
                writer.pack_fresh()
                due = []
        database.execute("CREATE TEMP TABLE cameras (name)")
        database.executemany("INSERT INTO cameras VALUES (?)", [[str(n)] for n in range(CAMERAS)])
        for table in "blocks", "segments", "alerts":
            names = [column[1] for column in database.execute(f"PRAGMA table_info({table})")]
            rest = ", ".join(names[4:]).replace("id,", "id || '-' || name || '-' || ?1,")
            database.execute(f"CREATE TEMP TABLE day AS SELECT * FROM {table} ORDER BY until")
            database.execute(f"DELETE FROM {table}")
            copy = f"SELECT name, recording, began + ?1, until + ?1, {rest} FROM day CROSS JOIN cameras"
            database.executemany(f"INSERT INTO {table} {copy}", zip(range(0, DAYS * DAY, DAY)))
            database.execute("DROP TABLE day")


def query():
    """One camera's day, and the newest alerts, from a month of CAMERAS cameras."""
    with tempfile.TemporaryDirectory() as name:
        _fill(folder := HistoryFolder(Path(name)))

        def read(ask):
            with open_history(folder.path) as history:
                return ask(history)

        def day():
            """The first day, since the windows in the copied blocks still have its times."""
            return read(lambda history: history.timeline("17", 0, DAY))

        found = day()
        header(
            "MB stored", "Windows, segments and alerts in a day", "A day (ms)", "100 alerts (ms)"
        )
        windows = sum(len(series.windows) for series in found.series)
        row(
            f"{folder.database.stat().st_size / 1e6:.0f}",
            f"{windows}, {len(found.segments)}, {len(found.alerts)}",
            f"{1000 * best_time(day):.0f}",
            f"{1000 * best_time(lambda: read(lambda history: history.alerts())):.0f}",
        )


PARTS = [delay, cpu, cpu_in_alarm, query]
