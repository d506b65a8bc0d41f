"""The web app's Live and Events pages, in Chromium. The browser shares the machine."""

import contextlib
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import CACHE, ROOT, header, row, street
from benchmarks.live import cpu_seconds, family, watching
from streamer.events.types import Alert, Window
from streamer.history import blocks
from streamer.history.evidence import ClipPlan, save_evidence
from streamer.history.folder import HistoryFolder
from streamer.history.schema import Entry, connect
from streamer.history.writing import HistoryWriter

sys.path.append(str(ROOT / "tests"))
from browsing import checked_page, chromium, reviewing, stopped
from support import free_port

ALERTS, CAMERAS, MODELS, MONTH, BLOCK = 100_000, 4, 3, 30 * 86400, 300
ORIGIN = 1_790_000_000
_PLAYS = "() => document.querySelector('dialog video')?.getVideoPlaybackQuality().totalVideoFrames"
_SHOWS = "() => document.querySelector('.alert img')?.naturalWidth"


def _window(second, model):
    label = "fight" if second % 97 < 3 else "calm"
    fields = {"task": "scene", "model": model, "time": None, "score": 0.9, "scores": {}}
    return Window(source="", start=second, end=second + 2, label=label, **fields)


def _add_blocks(database, model):
    """Only the last two days hold their own windows, since no longer chart unpacks any."""
    windows, tally = [_window(second, model) for second in range(BLOCK)], None
    for began in range(ORIGIN, ORIGIN + MONTH, BLOCK):
        if not tally or began > ORIGIN + MONTH - 2 * 86400:
            block = blocks.pack([(began, window) for window in windows])
            tally = blocks.tally(model, None, block)
        for camera in range(CAMERAS):
            values = str(camera), began, began + BLOCK + 1, time.time(), model, block
            query = "INSERT INTO blocks VALUES (?, NULL, ?, ?, ?, 'r', 'scene', ?, NULL, ?)"
            added = database.execute(query, values).lastrowid
            database.execute("INSERT INTO tallies VALUES (?, ?)", [added, tally])


def crowded_history():
    """A month of four cameras with three models each. The newest alerts have pictures and clips."""
    if (path := CACHE / f"history-{ALERTS}").exists():
        return path
    shutil.rmtree(draft := CACHE / "history-draft", ignore_errors=True)
    folder, fields = HistoryFolder(draft), {"label": "fight", "model": "0@1", "time": None}
    with connect(folder, create=True) as database, database:
        for model in range(MODELS):
            _add_blocks(database, f"{model}@1")
        entries = []
        for number, began in enumerate(np.linspace(ORIGIN, ORIGIN + MONTH - 60, ALERTS).tolist()):
            names = {"source": str(number % CAMERAS), "id": str(number), "rule": f"r{number % 7}"}
            entries.append(Entry(began, Alert(start=10, end=16, score=0.9, **names, **fields)))
        for entry in entries[-60:]:
            save_evidence(folder, ClipPlan.of(entry.event, None), street("1280x720", 30))
        HistoryWriter(folder, database).add_live(entries)
    return draft.rename(path)


def _until(page, condition):
    """A function is tried at every frame, where a selector would be tried only twice a second."""
    is_function = condition.startswith("()")
    page.wait_for_function(
        condition if is_function else f"() => document.querySelector({condition!r})"
    )


def _timed(page, condition, act=lambda: None):
    began = time.monotonic()
    act()
    _until(page, condition)
    return time.monotonic() - began


def crowded():
    """Seconds until a page is usable, from an empty browser cache, with 100,000 alerts."""
    pages = {
        "Alerts, with their pictures": ("", _SHOWS),
        "Alerts of one camera and rule": ("?camera=1&rule=r3", ".alert"),
        "Alerts of a filter that finds none": ("?state=wrong", ".empty"),
        "Timelines of a day": ("/timelines?span=86400", ".legend .chip"),
        "Timelines of a month": (f"/timelines?span={MONTH}", ".legend .chip"),
    }
    times = {name: [] for name in (*pages, "From a click until the clip plays")}
    with reviewing(crowded_history()) as app, chromium() as browser:
        for _ in range(3):
            for name, (place, condition) in pages.items():
                with checked_page(browser) as page:
                    address = f"{app.url}#/events{place}"
                    times[name].append(_timed(page, condition, partial(page.goto, address)))
                    if not place:
                        played = _timed(page, _PLAYS, partial(page.click, ".alert"))
                        times["From a click until the clip plays"].append(played)
    header("", "Median", "Slowest")
    for name, each in times.items():
        row(name, f"{np.median(each):.2f}", f"{max(each):.2f}")


@contextlib.contextmanager
def _watched(count):
    with tempfile.TemporaryDirectory() as history:
        options = "--web", f":{(port := free_port())}", "--history", Path(history, "history")
        with (
            watching(count, *options) as (process, *_),
            chromium() as browser,
            checked_page(browser) as page,
        ):
            yield process, page, f"http://127.0.0.1:{port}/"


def cost(count=8, seconds=6, rounds=2):
    """Cores used by `watch` with a history and 8 cameras, and what each open page adds."""
    pages = {"None": None, "Live": "live", "One camera": "live/0", "Events": "events"}
    cores = dict.fromkeys(pages, 0.0)
    with _watched(count) as (process, page, url):
        page.wait_for_timeout(15_000)  # the first seconds cost more, whatever is open
        for name, place in [*pages.items()] * rounds:
            page.goto("about:blank")
            page.goto(f"{url}#/{place}" if place else "about:blank")
            page.wait_for_timeout(1500)
            before, began = cpu_seconds(process), time.monotonic()
            page.wait_for_timeout(1000 * seconds)
            cores[name] += (cpu_seconds(process) - before) / (time.monotonic() - began) / rounds
    header("Open page", "Cores", "Added")
    for name, used in cores.items():
        row(name, f"{used:.3f}", f"{used / cores['None'] - 1:.0%}")


def staleness():
    """Seconds from a SIGSTOP until the Live page has no label and no green dot left."""
    header("Stopped", "Seconds")
    with _watched(2) as (process, page, url):
        page.goto(url)
        for name in "watch", "encoder", "capture":
            _until(page, "() => document.querySelectorAll('[data-health=online] .chip').length > 1")
            named = [
                each for each in family(process) if f"streamer {name}" in " ".join(each.cmdline())
            ]
            chosen = [process] if name == "watch" else named
            gone = "() => !document.querySelector('[data-health=online], .labels .chip')"
            with stopped(*chosen):
                row(name, f"{_timed(page, gone):.1f}")


PARTS = [crowded, cost, staleness]
